"""All that is known of attribute names: OpenTelemetry's GenAI conventions, and OpenInference's.

Attributes are other people's, so one of the wrong type counts as absent.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from domain import limits
from domain.base import clip, storable
from domain.traffic.spans import Call, Kind, Said, Span

Attributes = Mapping[str, Any]

DETAILS_EVENT = "gen_ai.client.inference.operation.details"
CUT_OFF = "The token limit cut the answer off."

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["chat", "text_completion", "generate_content", "LLM"], "model"),
    **dict.fromkeys(["execute_tool", "TOOL", "RETRIEVER"], "tool"),
    **dict.fromkeys(["invoke_agent", "AGENT"], "agent"),
}
_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["assistant", "model", "ai"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
    ("gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning"),
)
_COST = ("gen_ai.usage.cost", "operation.cost", "llm.cost.total")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_THOUGHTS = ("reasoning", "thinking")
_FLAT_KEY = re.compile(
    r"llm\.(input|output)_messages\.([0-9]{1,6})\.message\.(?:(contents|tool_calls)\.([0-9]{1,6})\.)?(.+)"
)


def read_span(bare: Span, attributes: Attributes, resource: Attributes) -> Span:
    """`bare` has the ids, the times and the error."""
    kind = _KINDS.get(_name(attributes, "openinference.span.kind")) or _KINDS.get(
        _name(attributes, "gen_ai.operation.name"), "other"
    )
    span = bare._replace(
        kind=kind,
        agent_id=_name(attributes, "gen_ai.agent.id"),
        agent_version=_name(attributes, "gen_ai.agent.version"),
        process_agent_id=_name(resource, "gen_ai.agent.id"),
        process_agent_version=_name(resource, "gen_ai.agent.version"),
        user_id=_name(attributes, "user.id", "enduser.id"),
        session_id=_name(attributes, "session.id"),
        conversation_id=_name(attributes, "gen_ai.conversation.id"),
    )
    if kind == "tool":
        return _tool(span, attributes)
    is_call = kind == "model" or (kind == "agent" and "gen_ai.output.messages" in attributes)
    return _model_call(span, attributes) if is_call else span


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else storable(json.dumps(value, ensure_ascii=False))
    # Neither protobuf nor the JSON parser lets a lone surrogate through, and this test is quicker.
    return storable(value) if "\x00" in value else value


def _first(attributes: Attributes, *keys: str) -> Any:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value
    return None


def _name(attributes: Attributes, *keys: str) -> str:
    value = _first(attributes, *keys)
    return "" if value is None else clip(as_text(value).strip(), limits.NAME_CHARACTERS)


def _amount(attributes: Attributes, keys: Iterable[str]) -> float | None:
    try:
        amount = float(_first(attributes, *keys))
    except (TypeError, ValueError):
        return None
    return amount if 0 <= amount < 1e9 else None


def _tool(span: Span, attributes: Attributes) -> Span:
    call = Call(
        _name(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id"),
        _name(attributes, "gen_ai.tool.name", "tool.name"),
        as_text(_first(attributes, "gen_ai.tool.call.arguments", "tool_arguments", "input.value")),
    )
    if not call.name:
        return span._replace(kind="other")
    result = as_text(_first(attributes, "gen_ai.tool.call.result", "tool_response", "output.value"))
    said = Said("tool", result or span.error or "", failed=span.error is not None)
    return span._replace(inputs=[Said("assistant", "", (call,))], outputs=[said])


def _model_call(span: Span, attributes: Attributes) -> Span:
    if "gen_ai.input.messages" in attributes or "gen_ai.output.messages" in attributes:
        inputs = list(_gen_ai_messages(_objects(attributes.get("gen_ai.input.messages")), "user"))
        # Several output messages are choices, of which an application takes one.
        outputs = list(_gen_ai_messages(_objects(attributes.get("gen_ai.output.messages"))[:1], "assistant"))
    else:
        inputs, outputs = _open_inference_messages(attributes)
    instructions = _instructions(attributes.get("gen_ai.system_instructions"))
    if instructions.content and instructions not in inputs[:1]:
        inputs.insert(0, instructions)
    finish = _first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason")
    return span._replace(
        inputs=_joined(inputs),
        outputs=_joined(outputs),
        error=span.error or (CUT_OFF if finish in ("length", ["length"]) else None),
        model=_name(attributes, *_MODEL),
        tokens=[int(_amount(attributes, keys) or 0) for keys in _TOKENS],
        cost=_amount(attributes, _COST),
        latency=span.end - span.start,
    )


def _instructions(value: Any) -> Said:
    """A list of parts, though some send plain text."""
    if parts := _objects(value):
        return Said("system", "\n\n".join(filter(None, map(_part_text, parts))))
    return Said("system", as_text(value) if isinstance(value, str) and value != "[]" else "")


def _joined(messages: Iterable[Said]) -> list[Said]:
    """Some APIs give a system message, or one turn of the model's, as several messages."""
    groups: list[list[Said]] = []
    for each in messages:
        if groups and each.role == groups[-1][0].role and each.role in ("system", "assistant"):
            groups[-1].append(each)
        else:
            groups.append([each])
    return [group[0] if len(group) == 1 else _as_one(group) for group in groups]


def _as_one(group: list[Said]) -> Said:
    text = "\n\n".join(each.content for each in group if each.content)
    return Said(group[0].role, text, tuple(call for each in group for call in each.calls))


def _objects(value: Any) -> list[dict[str, Any]]:
    """From a structured attribute or from JSON, which an SDK's limit on length may have cut short."""
    if isinstance(value, str):
        try:
            value = from_json(value, allow_partial="trailing-strings")
        except ValueError:
            return []
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _gen_ai_messages(messages: Iterable[Attributes], default_role: str) -> Iterator[Said]:
    for message in messages:
        role = _ROLES.get(_name(message, "role") or default_role, "user")
        texts, calls = [as_text(message.get("content"))], []
        for part in _objects(message.get("parts")):
            if part.get("type") == "tool_call":
                calls.append(Call(_name(part, "id"), _name(part, "name"), as_text(part.get("arguments"))))
            elif part.get("type") == "tool_call_response":
                yield Said("tool", as_text(_first(part, "response", "result")), call_id=_name(part, "id"))
            else:
                texts.append(_part_text(part))
        if (text := "\n\n".join(filter(None, texts))) or calls:
            yield Said(role, text, tuple(calls) if role == "assistant" else ())


def _part_text(part: Attributes) -> str:
    """An image or a file is left out, and its type marks the place."""
    kind = _name(part, "type", "message_content.type") or "text"
    if kind == "text":
        return as_text(_first(part, "content", "message_content.text"))
    return "" if kind in _THOUGHTS else f"[{kind}]"


@lru_cache(4096)
def _place(key: str) -> tuple[str, int, str, int, str] | None:
    found = _FLAT_KEY.fullmatch(key)
    return (found[1], int(found[2]), found[3] or "", int(found[4] or 0), found[5]) if found else None


def _open_inference_messages(attributes: Attributes) -> tuple[list[Said], list[Said]]:
    """They are flattened, as in `llm.input_messages.0.message.tool_calls.0.tool_call.id`."""
    messages: dict[tuple[str, int], dict[tuple[str, int], dict[str, Any]]] = {}
    for key, value in attributes.items():
        if len(key) < 200 and (place := _place(key)):
            messages.setdefault(place[:2], {}).setdefault(place[2:4], {})[place[4]] = value
    said: dict[str, list[Said]] = {"input": [], "output": []}
    for (side, _), parts in sorted(messages.items()):
        fields, texts, calls = parts.get(("", 0), {}), [], []
        for (group, _), part in sorted(parts.items()):
            if group == "contents":
                texts.append(_part_text(part))
            elif group == "tool_calls":
                arguments = as_text(part.get("tool_call.function.arguments"))
                calls.append(
                    Call(_name(part, "tool_call.id"), _name(part, "tool_call.function.name"), arguments)
                )
        role = "assistant" if side == "output" else _ROLES.get(_name(fields, "role"), "user")
        text = as_text(fields.get("content")) or "\n\n".join(filter(None, texts))
        if text or calls or role == "tool":
            own_calls = tuple(calls) if role == "assistant" else ()
            said[side].append(Said(role, text, own_calls, _name(fields, "tool_call_id")))
    if all(each.role == "system" for each in said["input"]) and "input.mime_type" not in attributes:
        # The Responses API also takes one plain text.
        said["input"] += [Said("user", text) for text in [as_text(attributes.get("input.value"))] if text]
    return said["input"], said["output"]
