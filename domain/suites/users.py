"""The user of a case that is a conversation: a script, or a model with a goal."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from rapidfuzz import fuzz
from rapidfuzz.utils import default_process

from domain import limits
from domain.base import Model, Note, Record, Trimmed, clip, storable
from domain.errors import Invalid
from domain.runs.transcripts import NewEntry

_INSTRUCTIONS = """\
You are a customer, talking to a company's agent. {goal}
Write only what the customer says, in one short sentence. Answer the agent's questions from what you know, \
and invent nothing. Reply with one JSON object: "message", and then "goal", which is "open" while you still \
want something, "met" once it is all done, and "given_up" if it cannot be met."""
_GREETING = "How can I help?"

SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "maxLength": 1000},
        "goal": {"type": "string", "enum": ["open", "met", "given_up"]},
    },
    "required": ["message", "goal"],
    "additionalProperties": False,
}
_AS_THE_ASSISTANT = re.compile(
    r"\A\W*(?:assistant|agent)\W*:|\bhow (?:else )?(?:can|may) I (?:help|assist) you\b"
    r"|\bas an AI\b|\bI can(?:.t|not) assist\b|\bчем (?:я )?могу (?:вам )?помочь",
    re.IGNORECASE,
)
_QUESTION = re.compile("[?？؟]")
_CLOSING_OFFER = re.compile(
    r"(?<!\bor )(?<!\bили )\b(?:anything else|(?:что|чем)-(?:нибудь|то) ещ[её]|ещ[её] чем-(?:нибудь|то))"
    r"[^.!?]{0,60}\?",
    re.IGNORECASE,
)

Turn = Annotated[Trimmed, StringConstraints(min_length=1, max_length=limits.INPUT_BYTES)]


class User(Model):
    turns: Annotated[list[Turn], Field(max_length=limits.USER_TURNS)] = Field(default_factory=list)
    """Each is sent after the agent's next answer."""
    goal: Note = ""
    """For a model to play the user: what the person wants, and what they know."""
    max_turns: Annotated[int, Field(ge=1, le=limits.USER_TURNS)] = 8
    """The most messages that the model writes."""

    @model_validator(mode="after")
    def _script_or_goal(self) -> Self:
        if bool(self.turns) == bool(self.goal):
            raise Invalid("give a user either turns or a goal")
        return self

    def may_go_on(self, steps: Sequence[NewEntry]) -> bool:
        """`steps` are all that came after the input."""
        return _sent(steps) < (len(self.turns) or self.max_turns)

    def scripted_line(self, steps: Sequence[NewEntry]) -> str | None:
        return self.turns[_sent(steps)] if self.turns else None


def _sent(steps: Sequence[NewEntry]) -> int:
    return sum(step.role == "user" for step in steps)


class UserReply(Record):
    message: str = ""
    goal: Literal["open", "met", "given_up"] = "open"

    def to_send(self, steps: Sequence[NewEntry]) -> str | None:
        """None ends the conversation. `steps` follow the input, and end with the agent's answer."""
        message, answer = storable(self.message).strip(), steps[-1].content.strip()
        # A closing "Anything else?" waits for no reply.
        is_first, is_asked = not _sent(steps), _QUESTION.search(_CLOSING_OFFER.sub("", answer))
        # Either would fail an agent that did right.
        if is_first and is_asked and (self.goal == "given_up" or not message):
            raise Invalid("It gave up at the agent's first question.")
        # A person may repeat a question's words to confirm or correct them, but not a statement's.
        is_echo = message == answer or (not is_asked and _is_like(message, answer))
        if is_echo or _AS_THE_ASSISTANT.search(message) or (self.goal == "open" and not message):
            raise Invalid("It left its role, and said “{message}”.", message=clip(message, 200))
        # A model may think itself done as it asks or answers something, which the agent still has to hear.
        is_awaited = self.goal == "open" or is_first or is_asked or _QUESTION.search(message)
        return message if message and is_awaited else None


def _is_like(message: str, answer: str) -> bool:
    return len(message) > 30 and bool(fuzz.ratio(message, answer, processor=default_process, score_cutoff=90))


def user_messages(goal: str, entries: Sequence[NewEntry]) -> list[dict[str, object]]:
    """What was said, without the tools and with the roles swapped: a model keeps best to its own role."""
    said = [each for each in entries if each.role in ("user", "assistant") and each.content]
    # Some servers want the roles to alternate, and the user's first.
    said.insert(0, NewEntry(role="assistant", content=_GREETING))
    messages: list[dict[str, object]] = [{"role": "system", "content": _INSTRUCTIONS.format(goal=goal)}]
    for role, group in groupby(said, attrgetter("role")):
        text = "\n\n".join(each.content for each in group)
        if role == "user":
            messages.append({"role": "assistant", "content": UserReply(message=text).model_dump_json()})
        else:
            messages.append({"role": "user", "content": text})
    return messages
