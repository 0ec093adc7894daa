"""Converts between a case and its form, where every value is text and lists are rows of texts."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from api.web.forms import conversation_form, rubrics, trajectory_form
from api.web.forms.posted import Form, Values, as_json, as_more, read_more, rebuilt, split_up
from domain.agents.functions import Function
from domain.errors import Invalid
from domain.runs.transcripts import ChatMessage
from domain.suites.cases import Case, as_messages
from domain.suites.checks import OF_THE_EXPECTED, Check

CheckRow = tuple[str, ...]
"""Its sense, type, value, letter case, tolerance and quotation."""

# With what separates the items that are typed into one box.
_LISTS = {"must_contain": "\n", "must_not_contain": "\n", "tags": ",\n"}
_GRADED_BY = ("must_contain", "must_not_contain", "checks", "calls", "trajectory")

_OWN: Values = {"name": "", "input": [("user", "", "")], "vars": {}, "critical": False} | {
    name: [] for name in ("expected", "checks", *_LISTS)
}
BLANK = _OWN | conversation_form.shown(None)


def shown(case: Case) -> Values:
    return (
        case.model_dump(include={"name", "vars", "critical", *_LISTS})
        | {
            "input": [_message_row(message) for message in as_messages(case.input)],
            "expected": case.expected_answers,
            "checks": [_check_row(check) for check in case.checks],
        }
        | conversation_form.shown(case)
        | (trajectory_form.shown(case) if case.kind == "trajectory" else {})
    )


def typed(form: Form) -> Values:
    cells = ("checks.sense", "checks.type", "checks", "checks.case", "checks.tolerance", "checks.quotation")
    checks = [tuple(map(row.text, cells)) for row in form.groups("checks.sense")]
    messages = [(row.text("input.role"), *row.cells("input", "more")) for row in form.groups("input.role")]
    return (
        {
            "name": form.text("name"),
            "input": [message for message in messages if any(message[1:])],
            "vars": form.pairs("vars"),
            "checks": checks,
            "critical": bool(form.text("critical")),
        }
        | {name: form.filled(name) for name in ("expected", *_LISTS)}
        | conversation_form.typed(form)
        | (trajectory_form.typed(form) if form.text("kind") == "trajectory" else {})
    )


def edited(case: Case | None, changes: Values, agent_functions: Sequence[Function] = ()) -> Case:
    fields = case.model_dump(exclude_defaults=True) if case else {}
    trajectory_changes = {name: value for name, value in changes.items() if name not in BLANK}
    if trajectory_changes:
        fields = trajectory_form.edited(fields, trajectory_changes)
    fields |= {name: value for name, value in changes.items() if name in _OWN}
    fields |= conversation_form.edited(case, changes, agent_functions)
    if "input" in changes:
        messages = rebuilt(changes["input"], as_messages(case.input) if case else [], _message_row, _message)
        is_plain = [each["role"] for each in messages] in ([], ["user"])
        fields["input"] = "".join(each["content"] for each in messages) if is_plain else messages
    if "checks" in changes:
        fields["checks"] = _checks(changes["checks"], case.checks if case else [])
    for name in _LISTS.keys() & changes.keys():
        fields[name] = split_up(changes[name], getattr(case, name, []), _LISTS[name])
    if "expected" in changes:
        answers = [each.strip() for each in changes["expected"]]
        fields["expected"] = answers if len(answers) > 1 else "".join(answers)
    if fields.get("expected") and not any(map(fields.get, _GRADED_BY)):
        fields["checks"] = [{"type": "reference"}]
    return Case.model_validate(fields)


def _message_row(message: ChatMessage) -> tuple[str, str, str]:
    return message.role, message.content, as_more(message.model_dump(exclude={"role", "content"}))


def _message(row: tuple[str, str, str]) -> Values:
    role, text, more = row
    return read_more("input", more) | {"role": role, "content": text}


def _check_row(check: Check) -> CheckRow:
    text = quotation = ""
    if check.type == "judge":
        text, quotation = rubrics.split(check.value)
    elif check.value is not None:
        text = as_json(check.value) if check.type == "json" else "\n".join(map(str, check.alternatives))
    sense, case = "must_not" if check.negate else "must", "any" if check.ignore_case else "exact"
    return sense, check.type, text, case, str(check.tolerance or ""), quotation


def _checks(rows: Sequence[CheckRow], before: Sequence[Check]) -> list[Values]:
    """A value whose text was left alone stays as it was: a box cannot tell two references from two lines."""
    of_value = itemgetter(1, 2, 5)
    values = {of_value(_check_row(check)): {"value": check.value} for check in before}
    return rebuilt(rows, before, _check_row, lambda row: _check(row) | values.get(of_value(row), {}))


def _check(row: CheckRow) -> Values:
    sense, kind, text, case, tolerance, quotation = row
    # Enter after a value adds a line break that nobody sees.
    value: Any = text.strip("\n")
    if kind in (*OF_THE_EXPECTED, "json") and not text.strip():
        value = None
    elif kind == "judge":
        value = rubrics.joined(value, quotation)
    elif kind == "contains_any":
        value = [line for line in text.split("\n") if line.strip()]
    elif kind == "json":
        try:
            value = from_json(text)
        except ValueError as error:
            raise Invalid("checks: the schema is not JSON: {cause}.", cause=str(error)) from None
    check = {"type": kind, "value": value, "negate": sense == "must_not", "ignore_case": case == "any"}
    return check | ({"tolerance": tolerance.strip()} if kind == "number" else {})
