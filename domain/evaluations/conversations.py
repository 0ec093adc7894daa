"""What was said and called in a case, after its input."""

from collections.abc import Sequence
from functools import partial
from operator import not_
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from domain import limits
from domain.base import clip, replace, storable
from domain.errors import Invalid, TooLarge, invalid_fields
from domain.evaluations.replies import Reply, ToolCall
from domain.runs.transcripts import NO_MOCK, ChatMessage, NewEntry, arguments_of, as_entries
from domain.suites.calls import Call, Mocks

_STEPS = TypeAdapter[list[ChatMessage]](Annotated[list[ChatMessage], Field(max_length=limits.STEPS)])
# What a run's calls and results may take of a judge's context, and the lengths that they are cut to for it.
_RUN_CHARACTERS, _CUTS = 60_000, (60_000, 16_000, 4_000, 1_000, 250)


class Step(NewEntry):
    echo: str | None = Field(default=None, exclude_if=not_)
    """Kept only while the conversation goes on."""
    reported: bool = False
    """The agent's backend did this by itself, and told of it in `steps`."""


def calls_made(steps: Sequence[NewEntry]) -> list[Call]:
    return [
        Call(call.name, arguments_of(call), *_outcome(steps[at : at + 1]))
        for position, step in enumerate(steps)
        for at, call in enumerate(step.tool_calls, position + 1)
    ]


def _outcome(result: Sequence[NewEntry]) -> tuple[bool, bool]:
    """A call that the turns did not leave room for has no result."""
    return any(each.status == "ok" for each in result), any(each.is_unmocked for each in result)


def mocked_result(call: ToolCall, mocks: Mocks) -> Step:
    arguments, result = arguments_of(call), partial(Step, role="tool", tool_call_id=call.id, tool=call.name)
    if not isinstance(arguments, dict):
        return result(status="error", content="The arguments are not a JSON object.")
    if not (mock := mocks.answer(Call(call.name, arguments))):
        return result(status="error", content=NO_MOCK)
    return result(status="ok" if mock.error is None else "error", content=storable(mock.text))


def steps_of_run(entries: Sequence[NewEntry]) -> list[Step]:
    """The longest arguments and results are cut first. The run's transcript has them whole."""
    lengths = [len(each.content) for each in entries if each.role == "tool"]
    lengths += [len(call.arguments) for each in entries for call in each.tool_calls]
    cut = next((cut for cut in _CUTS if sum(min(cut, each) for each in lengths) <= _RUN_CHARACTERS), 100)
    return [
        Step(
            **each.model_dump(include={"role", "tool_call_id", "tool", "status", "child_id"}),
            content=clip(each.content, cut) if each.role == "tool" else each.content,
            tool_calls=[replace(call, arguments=clip(call.arguments, cut)) for call in each.tool_calls],
        )
        for each in entries
    ]


def check_size(steps: Sequence[Step]) -> None:
    if len(steps) > limits.STEPS or len(to_json(steps)) > limits.CONVERSATION_BYTES:
        raise TooLarge(
            "A case's conversation is limited to {steps} messages and {size} MiB.",
            steps=limits.STEPS,
            size=limits.CONVERSATION_BYTES // limits.MIB,
        )


def reported_steps(reply: Reply) -> list[Step]:
    """Fields beyond OpenAI's are ignored, as frameworks add their own."""
    if not reply.steps:
        return []
    try:
        messages = _STEPS.validate_python(reply.steps, extra="ignore")
        if any(each.role not in ("assistant", "tool") for each in messages):
            raise Invalid("each is an assistant or a tool message")
        entries = as_entries(messages)
    except (ValidationError, Invalid) as error:
        cause = invalid_fields(error.errors()) if isinstance(error, ValidationError) else error
        raise Invalid("The backend's steps cannot be used: {cause}", cause=cause, code="bad_steps") from None
    # The answer itself may be among them.
    if entries[-1].role == "assistant" and entries[-1].content == reply.text:
        entries.pop()
    return [Step(**vars(each), reported=True) for each in entries]
