"""A run's transcript, and the messages that it makes for the model."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import not_
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from domain.agents.compiler import fill
from domain.agents.definitions import Capabilities
from domain.agents.variants import Variant
from domain.base import Json, JsonObject, Model, Record, Text
from domain.errors import Invalid
from domain.evaluations.replies import ToolCall
from domain.runs.tools import ToolStatus

# `skills`, `knowledge` and `notice` are parts of the system message.
Role = Literal["system", "skills", "knowledge", "notice", "user", "assistant", "tool"]
OpenStatus = Literal["awaited", "unknown", "not_made"]
NO_MOCK = "Nothing is known for this call."
_ERROR = "Error: "
_ARGUMENTS = TypeAdapter(JsonObject)


class _CalledFunction(Model):
    name: Text
    arguments: Json = "{}"
    """JSON text, or the object itself."""


class _ChatCall(Record):
    id: Text
    type: Literal["function"] = "function"
    function: _CalledFunction

    @property
    def call(self) -> ToolCall:
        given = self.function.arguments
        arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        return ToolCall(id=self.id, name=self.function.name, arguments=arguments)


class ChatMessage(Model):
    """In OpenAI's shape."""

    role: Literal["system", "user", "assistant", "tool"]
    content: Text
    tool_calls: list[_ChatCall] = Field(default_factory=list, exclude_if=not_)
    tool_call_id: Text | None = Field(default=None, exclude_if=not_)
    name: Text | None = Field(default=None, exclude_if=not_)
    """Of a tool message's tool. It is not needed."""

    @model_validator(mode="before")
    @classmethod
    def _as_clients_write_it(cls, given: Any) -> Any:
        """SDKs write null for what is absent, and may give a text in parts."""
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        parts = fields.get("content", [] if fields.get("tool_calls") else None)
        if isinstance(parts, list) and all(isinstance(each, dict) and "text" in each for each in parts):
            fields["content"] = "".join(str(each["text"]) for each in parts)
        return fields

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if (self.tool_calls and self.role != "assistant") or bool(self.tool_call_id) != (self.role == "tool"):
            raise Invalid("only an assistant message has tool_calls, and each tool message a tool_call_id")
        return self


class NewEntry(Record):
    role: Role
    content: str
    tool_calls: list[ToolCall] = Field(default_factory=list)
    """What an assistant entry asks for. The results follow it, in the same order."""
    echo: str | None = Field(default=None, exclude=True)
    """What the provider wants back with those calls."""
    tool_call_id: str | None = None
    tool: str | None = None
    status: ToolStatus | None = None
    child_id: str | None = None
    """The run whose answer a `delegate` result is."""

    @property
    def is_unmocked(self) -> bool:
        return (self.status, self.content) == ("error", NO_MOCK)


class Entry(NewEntry):
    position: int
    created_at: datetime


class OpenCall(Record):
    """A tool call that has no result."""

    position: int
    """Where its result belongs."""
    tool: str
    status: OpenStatus
    """Once the run has ended: `unknown` if it may have taken effect, and `not_made` if it has not."""
    child_id: str | None = None
    """The run that a `delegate` call has started."""


def as_entries(messages: Sequence[ChatMessage]) -> list[NewEntry]:
    """Results come in the order of their calls. Refuses calls and results that do not pair up."""
    entries: list[NewEntry] = []
    for is_results, group in groupby(messages, lambda each: each.role == "tool"):
        if not is_results:
            for message in group:
                _require_answered(entries)
                calls = [each.call for each in message.tool_calls]
                entries.append(NewEntry(role=message.role, content=message.content, tool_calls=calls))
            continue
        results, calls = list(group), entries[-1].tool_calls if entries else []
        if sorted(str(each.tool_call_id) for each in results) != sorted(call.id for call in calls):
            raise Invalid("tool messages must answer the calls just before them, one for each")
        contents = {each.tool_call_id: each.content for each in results}
        entries += [_result(call, contents[call.id]) for call in calls]
    _require_answered(entries)
    return entries


def as_chat_messages(entries: Sequence[NewEntry]) -> list[ChatMessage]:
    """The inverse of `as_entries`."""
    return [
        ChatMessage(
            role=entry.role,
            content=_as_told(entry),
            tool_call_id=entry.tool_call_id,
            tool_calls=[
                _ChatCall(id=call.id, function=_CalledFunction(name=call.name, arguments=call.arguments))
                for call in entry.tool_calls
            ],
        )
        for entry in entries
        if entry.role != "skills" and entry.role != "knowledge" and entry.role != "notice"
    ]


def _as_told(entry: NewEntry) -> str:
    return _ERROR + entry.content if entry.role == "tool" and entry.status != "ok" else entry.content


def _require_answered(entries: Sequence[NewEntry]) -> None:
    if entries and entries[-1].tool_calls:
        raise Invalid("tool messages must answer the calls just before them, one for each")


def _result(call: ToolCall, content: str) -> NewEntry:
    text = content.removeprefix(_ERROR)
    status: ToolStatus = "ok" if text == content else "error"
    return NewEntry(role="tool", content=text, tool_call_id=call.id, tool=call.name, status=status)


def opening(
    variant: Variant,
    values: Mapping[str, str],
    messages: Sequence[ChatMessage],
    hints: str = "",
    last_line: str = "",
) -> list[NewEntry]:
    """How every conversation with an agent begins, in a run or in an evaluation."""
    taught = [
        variant.skill_texts[name] for name in dict.fromkeys(variant.skills) if name in variant.skill_texts
    ]
    return [
        NewEntry(role="system", content=fill(variant.prompt, variant.variables, values)),
        *(
            [NewEntry(role="skills", content="\n\n".join(taught))]
            if taught and variant.capabilities.skills
            else []
        ),
        *([NewEntry(role="knowledge", content=hints)] if hints else []),
        *as_entries(messages),
        *([NewEntry(role="notice", content=last_line)] if last_line else []),
    ]


def resume_point(entries: Sequence[Entry], turns: int) -> tuple[int, int]:
    """The position at which a new workflow goes on, and the number of whole turns before it."""
    # Before the first turn, every assistant entry is the input's. An answer may still await the user.
    asked = next((entry for entry in reversed(entries) if entry.role == "assistant"), None)
    if turns and asked and len(entries) <= asked.position + (len(asked.tool_calls) or 1):
        return asked.position, turns - 1
    return len(entries), turns


def model_messages(entries: Sequence[NewEntry], allowed: Capabilities) -> list[dict[str, Any]]:
    """Skills and hints are sent only while they are allowed, so revoking them takes effect at once."""
    included = {"system": True, "notice": True, "skills": allowed.skills, "knowledge": allowed.knowledge}
    # One system message, and first: many chat templates refuse any other.
    system = "\n\n".join(entry.content for entry in entries if included.get(entry.role))
    said = [_message(entry) for entry in entries if entry.role not in included]
    return [{"role": "system", "content": system}, *said]


def _message(entry: NewEntry) -> dict[str, Any]:
    if entry.role == "tool":
        return {"role": "tool", "tool_call_id": entry.tool_call_id, "content": _as_told(entry)}
    if not entry.tool_calls:
        return {"role": entry.role, "content": entry.content}
    calls = [{"id": call.id, "type": "function", "function": _well_formed(call)} for call in entry.tool_calls]
    message = {"role": entry.role, "content": entry.content or None, "tool_calls": calls}
    return {**message, "echo": entry.echo} if entry.echo else message


def arguments_of(call: ToolCall) -> object:
    """An object, or else the text as it came."""
    try:
        return _ARGUMENTS.validate_json(call.arguments.strip() or "{}")
    except ValidationError:
        return call.arguments


def _well_formed(call: ToolCall) -> dict[str, str]:
    """Servers refuse a history that holds a malformed call, even one that their own model made."""
    arguments = call.arguments.strip() if isinstance(arguments_of(call), dict) else ""
    return {"name": re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_", "arguments": arguments or "{}"}
