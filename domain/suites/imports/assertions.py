"""promptfoo's assertions as checks. One that would mean something else here is refused, never guessed."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from domain import limits
from domain.base import clip
from domain.errors import Invalid, invalid_fields
from domain.messages import phrase
from domain.suites.checks import Check, schema_parts
from domain.suites.imports.context import Context
from domain.suites.imports.documents import yaml_documents
from domain.suites.imports.named_files import OUTSIDE, only_content
from domain.suites.imports.nunjucks import Renderer
from domain.suites.imports.options import Unsupported, not_with
from domain.suites.imports.placeholders import variable_text
from domain.suites.imports.settings import name_others, not_read
from domain.suites.imports.values import Bare, as_data, as_list, as_mapping, near_miss, too_deep

Fields = dict[str, Any]

_FACTUAL = ("factuality", "model-graded-factuality")
_JUDGED = ("llm-rubric", "grade", "model-graded-closedqa", *_FACTUAL)
_LIMITS = {"latency": "max_latency_ms", "cost": "max_cost"}
_CHECK_TYPES = {
    **dict.fromkeys(["contains", "icontains", "contains-all", "icontains-all"], "contains"),
    **dict.fromkeys(["contains-any", "icontains-any"], "contains_any"),
    **dict.fromkeys(_JUDGED, "judge"),
    **_LIMITS,
    "equals": "equals",
    "starts-with": "starts_with",
    "regex": "regex",
    "is-json": "json",
}
# Known by name, so that a cell which starts with one is not taken for an expected answer.
_OTHER_TYPES = """
    agent-rubric answer-relevance bleu classifier contains-html contains-json contains-sql contains-xml
    context-faithfulness context-recall context-relevance conversation-relevance eval
    finish-reason fn g-eval gleu guardrails human is-html is-refusal is-sql is-valid-function-call
    is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript levenshtein max-score
    meteor moderation numeric-match perplexity perplexity-score pi promptfoo python
    rouge-l rouge-n rouge-s ruby search-rubric select-best similar skill-used tool-call-f1 trace-error-spans
    trace-span-count trace-span-duration trajectory webhook word-count
"""
_TYPES = frozenset([*_CHECK_TYPES, *_OTHER_TYPES.split()])
_WORDS = ("eval", "fn", "grade", "human", "promptfoo", "trajectory")
"""Alone in a cell, each of these is an answer."""
_CELL = re.compile(r"(not-)?([\w -]{1,40}?)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL)
_LIKE_A_TYPE = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*(?:\([\d.]+\))?:(?!//)")
_ITEM = re.compile(r'[\s,]*+(?:"((?:\\.|""|[^"])*+)"\s*+(?=,|\Z)|([^",][^,]*+)|(.+)|\Z)', re.DOTALL)
_ONLY_SCORED = ("metric", "weight", "provider")
_ONLY_JUDGED = ("threshold", "config", "rubricPrompt")
_ONLY_IN_RE2 = re.compile(
    r"\(\?[a-zA-Z-]+\)|\(\?P|\\[AzpPQC]|\\x\{|\[:\w+:\]|\[\^?\]|[\U00010000-\U0010ffff]"
)
_MARKS = re.compile(r"""['"-]|[^\x00-\x7f\w]""")
# promptfoo validates by this draft, under which `format` is checked. Later drafts only annotate.
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_FORMATS = ("date", "time", "date-time", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "regex")
# promptfoo fails only an answer that disagrees, where `reference` also fails one that says less.
_AGREES = (
    "The answer contradicts no fact of this reference. It may leave facts out, or add others.\n[quotation]\n"
)


def assertion_of_cell(cell: str) -> Fields:
    """`[not-]type[(threshold)][:value]`, or else the exact answer."""
    if (found := _CELL.fullmatch(cell)) and cell not in _WORDS:
        negation, kind, threshold, value = found.groups()
        # Without a colon, only a hyphenated word looks more like a type than like an answer.
        may_be_misspelled = kind not in _TYPES and (value is not None or "-" in kind)
        if may_be_misspelled and (meant := near_miss(re.sub("^not[ _-]", "", kind.casefold()), _TYPES)):
            raise Invalid(
                "“{cell}” looks like the check {meant}, misspelled. Fix it, or put equals: before it.",
                cell=clip(cell, 60),
                meant=meant,
            )
        if kind in _TYPES or _LIKE_A_TYPE.match(cell):
            value = (value or "").strip() or None
            value = _comma_separated(value) if value and kind.endswith(("-any", "-all")) else value
            return {"type": (negation or "") + kind, "value": value, "threshold": threshold}
    return {"type": "equals", "value": cell}


def describe(assertion: Fields) -> str:
    return clip(
        ": ".join(variable_text(assertion[key])[:200] for key in ("type", "value") if assertion.get(key)), 200
    )


def members(
    assertions: list[Any], threshold: Any, context: Context, share: float = 1, depth: int = 0
) -> Iterator[tuple[Fields, bool]]:
    """Each assertion, sets unpacked, and whether its failure alone fails the test, as a check's does.

    Under a threshold, promptfoo passes a test by the weighted mean of its scores.
    """
    if depth > limits.NESTING:
        raise too_deep()
    listed = [as_mapping(each, "assert") for item in assertions for each in as_list(item)]
    weights = [_number(each.get("weight"), "weight", 1) for each in listed]
    total = sum(weights) or 1
    for each, weight in zip(listed, weights, strict=True):
        part = share * weight / total
        if each.get("type") == "assert-set":
            name_others(each, "assert", ("type", "assert", "threshold"), context)
            # An outer threshold asks only for the set's score, and not whether the set passed.
            bar, worth = (each.get("threshold"), 1.0) if threshold is None else (threshold, part)
            yield from members(as_list(each.get("assert")), bar, context, worth, depth + 1)
        elif threshold is None:
            yield each, True
        else:
            # A judge's score may lie between 0 and 1.
            is_judged = str(each.get("type")).removeprefix("not-") in _JUDGED
            yield each, not is_judged and 1 - part + 1e-9 < _number(threshold, "threshold") <= 1


def _number(value: Any, key: str, default: float | None = None) -> float:
    if value is None and default is not None:
        return default
    try:
        return float(str(value))
    except ValueError:
        raise Unsupported("{field} must be a number.", field=key) from None


def checks_of(assertion: Fields, test: Fields, renderer: Renderer, context: Context) -> list[Check]:
    written = assertion.get("type")
    if not isinstance(written, str):
        raise Invalid("Each assertion needs a type.")
    kind = written.removeprefix("not-")
    if kind not in _CHECK_TYPES:
        if kind.partition(":")[0] in _TYPES:
            raise Unsupported("The check type {type} is not supported.", type=clip(written, 60))
        if meant := near_miss(kind, _TYPES):
            raise Invalid("The check type {type} is unknown. Is it {meant}?", type=written, meant=meant)
        raise Unsupported(
            "The check type {type} is unknown. For an exact answer, use equals.", type=clip(written, 60)
        )
    if setting := next(_obstacles(kind, assertion, test, context), None):
        raise not_with(written, setting)
    check_type, values = _values(kind, assertion, renderer, context)
    negate, ignore_case = kind != written, kind.startswith("icontains")
    if negate and kind == "equals" and check_type == "json":
        # The answer must still be JSON, which a negated check would not ask.
        context.mention(phrase("An answer that is not JSON fails {names} with an object."), written)
        negate, values = False, [{"not": values[0]}]
    if negate and len(values) > 1:
        raise Unsupported("The check type {type} is not supported.", type=written)
    try:
        checks = [
            Check(type=check_type, value=each, negate=negate, ignore_case=ignore_case) for each in values
        ]
    except ValidationError as error:
        raise Unsupported("{problems}", problems=str(invalid_fields(error.errors()))) from None
    for check in checks:
        _say_how_it_differs(written, check, context)
    return checks


def _obstacles(kind: str, assertion: Fields, test: Fields, context: Context) -> Iterator[str]:
    """The settings that make it pass or fail otherwise than its type says."""
    for key, value in assertion.items():
        if (
            value is None
            or key in ("type", "value", "description")
            or (key == "threshold" and kind in _LIMITS)
        ):
            continue
        if key in _ONLY_SCORED or (key in _ONLY_JUDGED and kind not in _JUDGED):
            not_read(f"assert.{key}", context)
        else:
            yield key
    if _number(assertion.get("weight"), "weight", 1) == 0:
        yield "weight 0"
    if "assertScoringFunction" in test:
        yield "assertScoringFunction"
    for key in test["options"]:
        if (
            (key in ("transform", "postprocess") and kind not in _LIMITS)
            or (key == "rubricPrompt" and kind in _JUDGED)
            or (key == "factuality" and kind in _FACTUAL)
        ):
            yield key


def _say_how_it_differs(written: str, check: Check, context: Context) -> None:
    if check.type == "judge":
        context.mention(
            phrase("The evaluation's judge grades, with instructions of its own: {names}."), written
        )
    elif check.type == "regex" and _ONLY_IN_RE2.search(check.value.replace("\\\\", "")):
        context.mention(phrase("Read as RE2, which JavaScript reads otherwise: {names}."), check.value)
    elif check.type in ("equals", "starts_with"):
        context.mention(
            phrase("Unlike in promptfoo, whitespace around an answer is ignored by {names}."), written
        )
    if check.type in ("equals", "starts_with", "contains", "contains_any") and any(
        map(_MARKS.search, check.alternatives)
    ):
        context.mention(
            phrase("Unlike in promptfoo, curly quotes and dashes match plain ones in {names}."), written
        )


def _values(kind: str, assertion: Fields, renderer: Renderer, context: Context) -> tuple[Any, list[Any]]:
    """The type of check, and the value of each one that the assertion becomes."""

    def filled(item: Any) -> Any:
        if type(item) is not str:
            return item
        return only_content(item, context) if item.startswith(OUTSIDE) else renderer.value(item)

    def text(item: Any) -> Any:
        return renderer.text(item) if isinstance(item, Bare) else item

    if kind in _LIMITS:
        limit = _number(assertion.get("threshold"), "threshold")
        return _LIMITS[kind], [int(limit) if limit.is_integer() else limit]
    value = assertion.get("value")
    value = list(map(filled, value)) if isinstance(value, list) else filled(value)
    if kind == "is-json":
        return "json", [_schema(next(yaml_documents(value), None) if isinstance(value, str) else value)]
    if kind == "equals" and isinstance(value, dict | list):
        return "json", [{"const": as_data(value)}]
    if not variable_text(value).strip():
        raise Unsupported("{type} needs text as its value", type=kind)
    if kind in _JUDGED:
        return "judge", [_AGREES * (kind in _FACTUAL) + variable_text(value)]
    if not kind.endswith(("-any", "-all")):
        return _CHECK_TYPES[kind], [text(value)]
    items = list(map(text, _comma_separated(value) if isinstance(value, str) else as_list(value)))
    return _CHECK_TYPES[kind], items if items and kind.endswith("-all") else [items]


def _schema(written: Any) -> Any:
    if not isinstance(schema := as_data(written), dict):
        return schema
    try:
        parts = [part for part, _ in schema_parts(schema) if isinstance(part, dict)]
    except Invalid as refusal:
        raise Unsupported("{problems}", problems=refusal.message) from None
    needs_draft_7 = False
    for part in parts:
        if part.get("nullable") is True:
            raise not_with("is-json", "nullable")
        if isinstance(name := part.get("format"), str):
            if name not in _FORMATS or "/draft/20" in str(schema.get("$schema")):
                raise not_with("is-json", f"format: {name}")
            needs_draft_7 = True
        needs_draft_7 |= isinstance(part.get("items"), list)
    return {"$schema": _DRAFT_7} | schema if needs_draft_7 else schema


def _comma_separated(text: str) -> list[str]:
    """Not quite CSV: within quotes, a backslash escapes too."""
    items = []
    for quoted, plain, rest in _ITEM.findall(text):
        if rest:
            raise Invalid("The quotation marks in “{value}” do not pair up.", value=clip(text, 60))
        items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or plain.strip())
    return list(filter(None, items))
