"""Converts between an agent and its form's flat values."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import ValidationError

from api.web.forms import function_form
from api.web.forms.edits import combined, seen
from api.web.forms.posted import Form, Values
from domain.agents.agents import AgentFields
from domain.agents.definitions import CAPABILITIES, Definition
from domain.errors import Invalid

_OPTIONAL = ("provider", "model", "temperature", "max_tokens", "reasoning_effort")
_TEXTS = ("name", "description", "prompt_override", "system_prompt", "max_turns", "sandbox_profile")
_LISTS = ("constraints", "completion", "variables")
_TICKED = ("skills", "mcp_servers")
_SWITCHES = {f"capabilities.{name}": name for name in CAPABILITIES}

ACCESS = ("sandbox_profile", *_SWITCHES)
DRAFTED = ("name", "description", "constraints", "completion", "model", *ACCESS)


def _allow_list(tools: Iterable[str]) -> tuple[str, ...]:
    """One value, not merged by tool: two removals could leave it empty, which allows every tool."""
    return tuple(sorted(set(tools)))


_READERS: dict[str, Callable[[Form, str], Any]] = {
    **dict.fromkeys(_TEXTS, Form.text),
    **dict.fromkeys(_OPTIONAL, lambda form, name: form.text(name).strip() or None),
    **dict.fromkeys(_LISTS, lambda form, name: [each.strip() for each in form.filled(name)]),
    **dict.fromkeys(_TICKED, lambda form, name: set(form.filled(name))),
    **dict.fromkeys(_SWITCHES, lambda form, name: bool(form.text(name))),
    "tools": lambda form, name: _allow_list(form.filled(name)),
    "labels": Form.pairs,
    "functions": lambda form, _: function_form.typed(form),
}


def shown(agent: AgentFields) -> Values:
    values = agent.settable() | agent.definition.model_dump()
    return (
        {name: values[name] for name in (*_TEXTS, *_OPTIONAL, *_LISTS, "labels")}
        | {name: set(values[name]) for name in _TICKED}
        | {field: values["capabilities"][name] for field, name in _SWITCHES.items()}
        | {"tools": _allow_list(agent.tools), "functions": function_form.shown(agent.functions)}
    )


def typed(form: Form, fields: Iterable[str] = _READERS) -> Values:
    return {field: _READERS[field](form, field) for field in fields}


def as_edit(values: Values, agent: AgentFields | None = None) -> Values:
    """Some of a form's values, nested as the API takes them."""
    definition = {name: values[name] for name in Definition.model_fields if name in values}
    definition["capabilities"] = {name: values[field] for field, name in _SWITCHES.items() if field in values}
    edit = {name: value for name, value in values.items() if name in AgentFields.model_fields}
    edit |= {name: sorted(edit[name]) for name in (*_TICKED, "tools") if name in edit}
    if agent and "labels" in edit:
        edit["labels"] = dict.fromkeys(agent.labels) | edit["labels"]
    if "functions" in edit:
        edit["functions"] = function_form.edited(edit["functions"], agent.functions if agent else [])
    return edit | {"definition": definition}


def previewed(form: Form, agent: AgentFields) -> tuple[AgentFields, list[str]]:
    """The agent with those of the form's edits that are valid, and the fields of the others."""
    base, theirs, invalid = seen(form), shown(agent), []
    for field in _READERS:
        try:
            if change := combined(base, typed(form, [field]), theirs, lambda _: "mine"):
                agent = agent.edited(as_edit(change, agent))
        except (Invalid, ValidationError):
            invalid.append(field)
    return agent, invalid
