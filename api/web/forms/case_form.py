"""Converts between a case and its form, where every value is text and lists are rows of texts."""

import json
from typing import Any

from pydantic_core import from_json

from api.web.forms import trajectory_form
from api.web.forms.posted import Form, Values
from domain.errors import Invalid
from domain.suites.cases import Case, as_messages
from domain.suites.checks import Check

_LISTS = ("must_contain", "must_not_contain", "tags")

BLANK: Values = {"name": "", "input": [("user", "")], "vars": {}, "checks": [], "critical": False} | {
    name: [] for name in _LISTS
}


def shown(case: Case) -> Values:
    return (
        case.model_dump(include={"name", "vars", "critical", *_LISTS})
        | {
            "input": [(message.role, message.content) for message in as_messages(case.input)],
            "checks": [_check_row(check) for check in case.checks],
        }
        | (trajectory_form.shown(case) if case.kind == "trajectory" else {})
    )


def typed(form: Form) -> Values:
    checks = form.rows("checks.sense", "checks.type", "checks", "checks.case")
    return (
        {
            "name": form.text("name"),
            "input": [(role, text) for role, text in form.rows("input.role", "input") if text],
            "vars": form.pairs("vars"),
            "checks": checks,
            "critical": bool(form.text("critical")),
        }
        | {name: form.filled(name) for name in _LISTS}
        | (trajectory_form.typed(form) if form.text("kind") == "trajectory" else {})
    )


def edited(case: Case | None, changes: Values) -> Case:
    fields = case.model_dump(exclude_defaults=True) if case else {}
    trajectory_changes = {name: value for name, value in changes.items() if name not in BLANK}
    if trajectory_changes:
        fields = trajectory_form.edited(fields, trajectory_changes)
    fields |= {name: value for name, value in changes.items() if name in BLANK}
    if "input" in changes:
        messages = [{"role": role, "content": text} for role, text in changes["input"]]
        is_plain = [each["role"] for each in messages] in ([], ["user"])
        fields["input"] = "".join(each["content"] for each in messages) if is_plain else messages
    if "checks" in changes:
        fields["checks"] = [_check(*row) for row in changes["checks"]]
    return Case.model_validate(fields)


def _check_row(check: Check) -> tuple[str, str, str, str]:
    if check.type == "json":
        text = "" if check.value is None else json.dumps(check.value, ensure_ascii=False)
    else:
        text = "\n".join(check.value) if isinstance(check.value, list) else str(check.value or "")
    return "must_not" if check.negate else "must", check.type, text, "any" if check.ignore_case else "exact"


def _check(sense: str, kind: str, text: str, case: str) -> Values:
    value: Any = text
    if kind == "contains_any":
        value = [line for line in text.split("\n") if line.strip()]
    elif kind == "max_words" and text.strip().isdecimal():
        value = int(text[:18])
    elif kind == "json":
        try:
            value = from_json(text) if text.strip() else None
        except ValueError as error:
            raise Invalid("checks: the schema is not JSON: {cause}.", cause=str(error)) from None
    return {"type": kind, "value": value, "negate": sense == "must_not", "ignore_case": case == "any"}
