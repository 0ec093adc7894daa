"""A case's messages, user, functions, mocks and calls, as people write them."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from domain.errors import Invalid
from domain.suites.imports.documents import json_cell
from domain.suites.imports.options import Unsupported
from domain.suites.imports.values import as_data, as_list, as_mapping, as_text

Reader = Callable[[Any], Any]

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
# What fine-tuning files, SDKs and other tools add to a message, and no model reads.
_BOOKKEEPING = {"weight", "id", "source", "metadata", "type", "annotations", "refusal"}
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")


def _object(readers: Mapping[str, Reader], short_for: str = "") -> Reader:
    """Other fields are data, and empty ones are left out. A lone text is the field `short_for`."""

    def read(written: Any) -> Any:
        if short_for and isinstance(written, str):
            written = {short_for: written}
        if not isinstance(written, dict):
            return as_data(written)
        return {key: readers.get(key, as_data)(value) for key, value in written.items() if value is not None}

    return read


def _list(read: Reader) -> Reader:
    return lambda written: [read(item) for item in as_list(written)]


_texts = _list(as_text)
_tool_call = _object({"id": as_text, "function": _object({"name": as_text})})

_message_fields = _object(
    {"content": as_text, "name": as_text, "tool_call_id": as_text, "tool_calls": _list(_tool_call)}
)


def _message(written: Any) -> Any:
    if not isinstance(written, dict):
        return as_data(written)
    if "parts" in written and "content" not in written:  # Gemini's name for it.
        parts = [
            {"type": "text"} | each if isinstance(each, dict) else each for each in as_list(written["parts"])
        ]
        written = {key: value for key, value in written.items() if key != "parts"} | {"content": parts}
    role, content = written.get("role") or written.get("type"), written.get("content")
    if isinstance(content, list) and not all(isinstance(part, dict) and "text" in part for part in content):
        raise Unsupported("A message has a part that is not text, such as an image.")
    if isinstance(role, str):
        role = role.strip().lower()
        role = _ROLES.get(role, role)
        if len(written) == 2 and type(content) is str:
            return {"role": role, "content": content}
    message = _message_fields({key: value for key, value in written.items() if key not in _BOOKKEEPING})
    return message | {"role": role} if isinstance(role, str) else message


read_messages = _list(_message)
READERS: dict[str, Reader] = {
    "user": _object({"turns": _texts, "goal": as_text}),
    "functions": _list(_object({"name": as_text, "description": as_text}, short_for="name")),
    "mocks": _list(_object({"tool": as_text, "error": as_text})),
    "calls": _object(
        {"expect": _list(_object({"tool": as_text}, short_for="tool")), "only": _texts, "never": _texts}
    ),
}


def is_chat(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)


def messages_in(text: str) -> list[Any] | None:
    """The conversation that a cell or a variable holds as JSON, if it does."""
    value = None
    if _LIST_OF_OBJECTS.match(text):
        with suppress(Invalid):
            value = json_cell(text, "input")
    return read_messages(value) if is_chat(value) else None


def _function(written: Any, field: str) -> dict[str, Any]:
    outer = {"name": written} if isinstance(written, str) else as_mapping(written, field)
    return as_mapping(outer.get("function", outer), field)


def read_tools(written: Any) -> Any:
    """OpenAI's `tools` as a case's functions."""
    functions = [_function(tool, "tools") for tool in as_list(written)]
    return READERS["functions"](
        [{k: v for k, v in each.items() if k not in ("type", "strict")} for each in functions]
    )


def expected_calls(written: Any) -> dict[str, Any]:
    """OpenAI's or DeepEval's calls as a case's fields. The mocks let an expected call succeed."""
    expect, mocks = [], []
    for call in (_function(each, "tool_calls") for each in as_list(written)):
        arguments = call.get("arguments") or call.get("input_parameters") or call.get("inputParameters") or {}
        arguments = json_cell(arguments, "arguments") if isinstance(arguments, str) else arguments
        expect.append({"tool": as_text(call.get("name")), "arguments": as_data(arguments)})
        mocks.append(expect[-1] | {"result": as_data(call.get("output") or "Done.")})
    return {"calls": {"expect": expect}, "mocks": mocks}
