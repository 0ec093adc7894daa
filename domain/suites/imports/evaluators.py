"""The evaluators of pydantic-evals as checks."""

from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter

from domain.base import clip
from domain.errors import Invalid
from domain.suites.imports.options import Unsupported, not_with
from domain.suites.imports.placeholders import variable_text
from domain.suites.imports.values import as_data, as_text

_DURATION = TypeAdapter(timedelta)
# The first is the one that the short form `Name: value` sets. Any other would change the meaning.
_ARGUMENTS = {
    "EqualsExpected": ("evaluation_name",),
    "Equals": ("value", "evaluation_name"),
    "Contains": ("value", "case_sensitive", "as_strings", "evaluation_name"),
    "IsInstance": ("type_name", "evaluation_name"),
    "MaxDuration": ("seconds",),
    "LLMJudge": ("rubric", "model", "model_settings", "include_input", "include_expected_output", "score"),
}


def equality(value: Any) -> dict[str, Any]:
    if isinstance(value, dict | list):
        return {"type": "json", "value": {"const": as_data(value)}}
    return {"type": "equals", "value": as_text(value)}


def evaluator_checks(evaluator: Any, expected: Any) -> list[dict[str, Any]]:
    if isinstance(evaluator, str):
        evaluator = {evaluator: {}}
    if not isinstance(evaluator, dict) or len(evaluator) != 1:
        raise Invalid("An evaluator is a name, or a name with its arguments.")
    ((name, given),) = evaluator.items()
    if name not in _ARGUMENTS:
        raise Unsupported("The check type {type} is not supported.", type=clip(name, 60))
    arguments = given if isinstance(given, dict) else {_ARGUMENTS[name][0]: given}
    if settings := sorted(arguments.keys() - _ARGUMENTS[name]):
        raise not_with(name, settings[0])
    value = arguments.get(_ARGUMENTS[name][0])
    match name:
        case "EqualsExpected":
            if expected is None:
                return []
            return [equality(expected) if isinstance(expected, dict | list) else {"type": "equals"}]
        case "Equals":
            return [equality(value)]
        case "Contains" if isinstance(value, str):
            ignore_case = as_data(arguments.get("case_sensitive")) is False
            return [{"type": "contains", "value": str(value), "ignore_case": ignore_case}]
        case "IsInstance" if value == "str":
            return []  # Every answer is.
        case "MaxDuration":
            seconds = _DURATION.validate_python(as_data(value)).total_seconds()
            return [{"type": "max_latency_ms", "value": round(seconds * 1000)}]
        case "LLMJudge" if isinstance(value, str):
            if as_data(arguments.get("include_expected_output")) and expected is not None:
                value = f"{value}\n\nThe expected answer: {variable_text(expected)}"
            return [{"type": "judge", "value": str(value)}]
    raise not_with(name, variable_text(value))
