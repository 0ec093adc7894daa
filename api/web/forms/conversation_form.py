"""Converts between a case's user, functions, mocks and calls, and their form."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from api.web.forms import function_form
from api.web.forms.posted import Form, Values, as_json, by_name, read_json, rebuilt
from api.web.i18n.numbers import undoubted_number
from domain.agents.functions import Function
from domain.errors import Invalid
from domain.suites.calls import CallPattern, Calls, Mock
from domain.suites.cases import Case
from domain.suites.users import User

Declared = Mapping[str, Mapping[str, str]]
"""The kind of each parameter of each function."""

_NO_USER = User.model_construct()
_TOOL_LISTS = ("only", "never")
_KINDS = {str: "text", int: "number", float: "number", bool: "boolean"}
_AS_DECLARED = {"number": "number", "integer": "number", "boolean": "boolean", "texts": "json"}


class ValueRow(NamedTuple):
    """The kind tells "17" from 17. Without one, an argument is what its function declares, or else text."""

    name: str = ""
    kind: str = ""
    text: str = ""


class CallRow(NamedTuple):
    tool: str = ""
    arguments: Sequence[ValueRow] = ()


class MockRow(NamedTuple):
    tool: str = ""
    arguments: Sequence[ValueRow] = ()
    reply: str = "text"
    """One of text, fields, json and error."""
    text: str = ""
    fields: Sequence[ValueRow] = ()


def shown(case: Case | None) -> Values:
    user, calls = (case and case.user) or _NO_USER, (case and case.calls) or Calls()
    return {
        "user.turns": user.turns,
        "user.goal": user.goal,
        "user.max_turns": None if user.max_turns == _NO_USER.max_turns else user.max_turns,
        "functions": function_form.shown(case.functions if case else []),
        "mocks": [_mock_row(mock) for mock in (case.mocks if case else [])],
        "calls.expect": [_call_row(call) for call in calls.expect],
        **{f"calls.{name}": getattr(calls, name) for name in (*_TOOL_LISTS, "ordered")},
    }


def typed(form: Form) -> Values:
    mocks = [_typed_mock(row) for row in form.groups("mocks")]
    calls = [
        CallRow(row.text("calls.expect"), _typed_values(row, "calls.expect.argument"))
        for row in form.groups("calls.expect")
    ]
    return {
        "user.turns": form.filled("user.turns"),
        "user.goal": form.text("user.goal").strip(),
        "user.max_turns": form.text("user.max_turns").strip() or None,
        "functions": function_form.typed(form),
        "mocks": [row for row in mocks if row.tool or row.arguments or row.text or row.fields],
        "calls.expect": [row for row in calls if any(row)],
        **{f"calls.{name}": form.filled(f"calls.{name}") for name in _TOOL_LISTS},
        "calls.ordered": bool(form.text("calls.ordered")),
    }


def edited(case: Case | None, changes: Values, agent_functions: Sequence[Function]) -> Values:
    """The case's fields that these changes bear on."""
    values, changed = shown(case) | changes, {name.partition(".")[0] for name in changes}
    functions = function_form.edited(values["functions"], case.functions if case else [])
    schemas = [*map(vars, agent_functions), *functions]
    declared = {each["name"].strip(): function_form.parameter_kinds(each["parameters"]) for each in schemas}
    user = {name: value for name in User.model_fields if (value := values[f"user.{name}"])}
    calls = {name: value for name in Calls.model_fields if (value := values[f"calls.{name}"])}
    if "expect" in calls:
        stored = case.calls.expect if case and case.calls else []
        calls["expect"] = rebuilt(calls["expect"], stored, _call_row, partial(_call, "calls", declared))
    fields = {
        "user": user if user.keys() - {"max_turns"} else None,
        "functions": functions,
        "mocks": rebuilt(values["mocks"], case.mocks if case else [], _mock_row, partial(_mock, declared)),
        "calls": calls or None,
    }
    return {name: value for name, value in fields.items() if name in changed}


def _typed_values(form: Form, name: str) -> list[ValueRow]:
    rows = map(ValueRow._make, form.rows(name, f"{name}.kind", f"{name}.value"))
    return [row for row in rows if row.name or row.text]


def _typed_mock(form: Form) -> MockRow:
    tool, reply, text = form.cells("mocks", "reply", "text")
    arguments = _typed_values(form, "mocks.argument")
    if reply == "fields":
        return MockRow(tool, arguments, reply, "", _typed_values(form, "mocks.field"))
    return MockRow(tool, arguments, reply, text, [])


def _value_rows(values: Values) -> list[ValueRow]:
    return [
        ValueRow(name, _KINDS.get(type(value), "json"), value if isinstance(value, str) else as_json(value))
        for name, value in values.items()
    ]


def _call_row(call: CallPattern) -> CallRow:
    return CallRow(call.tool, _value_rows(call.arguments))


def _mock_row(mock: Mock) -> MockRow:
    row = partial(MockRow, *_call_row(mock))
    if mock.error is not None or isinstance(mock.result, str):
        return row("text" if mock.error is None else "error", mock.text, [])
    if isinstance(mock.result, dict):
        return row("fields", "", _value_rows(mock.result))
    return row("json", as_json(mock.result), [])


def _call(field: str, declared: Declared, row: CallRow | MockRow) -> Values:
    return {"tool": row.tool, "arguments": _values(field, row.arguments, declared.get(row.tool.strip(), {}))}


def _mock(declared: Declared, row: MockRow) -> Values:
    call = _call("mocks", declared, row)
    if row.reply == "fields":
        return call | {"result": _values("mocks", row.fields, {})}
    if row.reply == "json":
        return call | {"result": read_json("mocks", row.text)}
    return call | {"error" if row.reply == "error" else "result": row.text}


def _values(field: str, rows: Sequence[ValueRow], kinds: Mapping[str, str]) -> Values:
    return by_name(field, [(row.name, _value(field, row, kinds.get(row.name.strip(), ""))) for row in rows])


def _value(field: str, row: ValueRow, declared: str) -> Any:
    kind = row.kind or _AS_DECLARED.get(declared, "text")
    if kind == "text":
        return row.text
    if kind == "json":
        return read_json(field, row.text)
    try:
        value = read_json(field, undoubted_number(row.text).lower())
    except Invalid:
        value = None
    if _KINDS.get(type(value)) == kind:
        return value
    if kind == "boolean":
        raise Invalid("{field}: {name} must be true or false.", field=field, name=row.name)
    raise Invalid("{field}: {name} must be a number, such as 49 or 0.5.", field=field, name=row.name)
