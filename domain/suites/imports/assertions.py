"""promptfoo's assertions as checks. One that would mean something else here is refused, never guessed."""

import csv
import re
from typing import Any

from pydantic import ValidationError

from domain.base import clip
from domain.errors import Invalid, invalid_fields
from domain.suites.checks import JUDGED_CHECKS, Check
from domain.suites.imports.context import Context
from domain.suites.imports.documents import json_cell
from domain.suites.imports.named_files import OUTSIDE, only_content
from domain.suites.imports.options import Unsupported
from domain.suites.imports.placeholders import Variables, variable_text, whole_placeholder
from domain.suites.imports.values import as_data, as_mapping, as_text, near_miss

_CHECK_TYPES = {
    "equals": "equals",
    "contains": "contains",
    "icontains": "contains",
    "contains-all": "contains",
    "icontains-all": "contains",
    "contains-any": "contains_any",
    "icontains-any": "contains_any",
    "starts-with": "starts_with",
    "regex": "regex",
    "is-json": "json",
    "llm-rubric": "judge",
    "grade": "judge",
    "model-graded-closedqa": "judge",
    "factuality": "reference",
    "model-graded-factuality": "reference",
    "latency": "max_latency_ms",
    "cost": "max_cost",
}
# Known by name, so that a cell which starts with one is not taken for an expected answer.
_OTHER_TYPES = """
    answer-relevance bleu classifier contains-html contains-json contains-sql contains-xml
    context-faithfulness context-recall context-relevance conversation-relevance eval
    finish-reason fn g-eval gleu guardrails human is-html is-refusal is-sql is-valid-function-call
    is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript levenshtein max-score
    meteor moderation perplexity perplexity-score pi python
    rouge-n ruby search-rubric select-best similar skill-used tool-call-f1 trace-error-spans
    trace-span-count trace-span-duration trajectory webhook word-count
"""
_TYPES = frozenset([*_CHECK_TYPES, *_OTHER_TYPES.split()])
_CELL = re.compile(r"(not-)?([\w -]{1,40}?)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL)
_WITHOUT_EFFECT = {"type", "value", "metric", "weight", "provider", "description"}
_LIKE_A_TYPE = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*(?:\([\d.]+\))?:(?!//)")
_LIMITS = ("latency", "cost")
# promptfoo validates by this draft, under which `format` is checked. Later drafts only annotate.
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def assertion_of_cell(cell: str) -> dict[str, Any]:
    """`[not-]type[:value]`, or else the exact answer."""
    if found := _CELL.fullmatch(cell):
        negation, kind, threshold, value = found.groups()
        if kind in _TYPES:
            assertion = {"type": (negation or "") + kind, "value": (value or "").strip() or None}
            return assertion | ({"threshold": threshold} if threshold else {})
        # Without a colon, only a hyphenated word looks more like a type than like an answer.
        if value is not None or "-" in kind:
            spelled = re.sub("^not[ _-]", "", kind.casefold())
            if meant := near_miss(spelled, _TYPES):
                raise Invalid(
                    "“{cell}” looks like the check {meant}, misspelled. Fix it, or put equals: before it.",
                    cell=clip(cell, 60),
                    meant=meant,
                )
        if _LIKE_A_TYPE.match(cell):
            return {"type": (negation or "") + kind, "value": (value or "").strip()}
    return {"type": "equals", "value": cell}


def describe(assertion: Any) -> str:
    if not isinstance(assertion, dict):
        return clip(str(assertion), 200)
    return clip(
        ": ".join(variable_text(assertion[key])[:200] for key in ("type", "value") if assertion.get(key)), 200
    )


def checks_of(assertion: Any, options: dict[str, Any], variables: Variables, context: Context) -> list[Check]:
    """`options` are the test's."""
    fields = as_mapping(assertion, "assert")
    written = fields.get("type")
    if not isinstance(written, str):
        raise Invalid("Each assertion needs a type.")
    kind = written.removeprefix("not-")
    if kind not in _CHECK_TYPES:
        if kind not in _TYPES and (meant := near_miss(kind, _TYPES)):
            raise Invalid("The check type {type} is unknown. Is it {meant}?", type=written, meant=meant)
        if kind not in _TYPES:
            raise Unsupported(
                "The check type {type} is unknown. For an exact answer, use equals.", type=clip(written, 60)
            )
        raise Unsupported("The check type {type} is not supported.", type=written)
    value, settings = fields.get("value"), sorted(fields.keys() - _WITHOUT_EFFECT)
    if kind in _LIMITS:
        value, settings = fields.get("threshold", value), [each for each in settings if each != "threshold"]
    else:
        is_judged = _CHECK_TYPES[kind] in JUDGED_CHECKS
        settings += [
            key for key in ("transform", "postprocess", *["rubricPrompt"] * is_judged) if key in options
        ]
    if settings:
        raise Unsupported("{type} with {setting} is not supported.", type=written, setting=settings[0])
    if as_data(fields.get("weight")) == 0:
        raise Unsupported("{type} with {setting} is not supported.", type=written, setting="weight 0")
    check_type, values = _values(kind, value, variables, context)
    negate, ignore_case = kind != written, kind.startswith("icontains")
    if negate and kind == "equals" and check_type == "json":
        # The answer must still be JSON, which a negated check would not ask.
        negate, values = False, [{"not": values[0]}]
    if values == [None] and check_type != "json":
        raise Invalid("{type} needs text as its value", type=written)
    if negate and len(values) > 1:
        raise Unsupported("The check type {type} is not supported.", type=written)
    try:
        return [
            Check.model_validate(
                {"type": check_type, "value": value, "negate": negate, "ignore_case": ignore_case}
            )
            for value in values
        ]
    except ValidationError as error:
        refusal = Unsupported if check_type in ("regex", "json") else Invalid
        raise refusal("{problems}", problems=str(invalid_fields(error.errors()))) from None


def _values(kind: str, value: Any, variables: Variables, context: Context) -> tuple[str, list[Any]]:
    """The type of check, and the value of each one that the assertion becomes."""

    def filled(item: Any) -> Any:
        item = as_text(item)
        if not isinstance(item, str):
            return item
        if item.startswith(OUTSIDE):
            return only_content(item, context)
        return variables.fill(item, Unsupported)

    if kind in _LIMITS:
        return _CHECK_TYPES[kind], [as_data(json_cell(value, kind) if isinstance(value, str) else value)]
    if isinstance(value, str) and kind.endswith(("-any", "-all")):
        listed = variables.lookup(whole_placeholder(value) or "")
        value = [variable_text(item) for item in listed] if isinstance(listed, list) else filled(value)
    elif isinstance(value, str):
        value = filled(value)
    elif isinstance(value, list) and kind != "equals":
        value = [filled(item) for item in value]
    if kind == "is-json":
        return "json", [_with_formats(as_data(json_cell(value, kind) if isinstance(value, str) else value))]
    if kind == "equals" and isinstance(value, dict | list):
        return "json", [{"const": as_data(value)}]
    if kind.endswith(("-any", "-all")) and isinstance(value, str):
        value = _comma_separated(value)
    if kind.endswith("-all") and isinstance(value, list) and value:
        return "contains", value
    return _CHECK_TYPES[kind], [as_text(value)]


def _with_formats(schema: Any) -> Any:
    if not isinstance(schema, dict) or '"format":"' not in variable_text(schema):
        return schema
    if "/draft/20" in str(schema.get("$schema")):
        raise Unsupported("{type} with {setting} is not supported.", type="format", setting=schema["$schema"])
    return {"$schema": _DRAFT_7} | schema


def _comma_separated(text: str) -> list[str]:
    try:
        rows = csv.reader(text.splitlines(keepends=True), skipinitialspace=True, strict=True)
        return [item.strip() for row in rows for item in row if item.strip()]
    except csv.Error:
        raise Invalid("The quotation marks in “{value}” do not pair up.", value=clip(text, 60)) from None
