"""Checks on an answer. All but `judge` are decided here. effort.py says if that is quick."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from operator import not_
from typing import Annotated, Any, Literal, NoReturn, Self
from urllib.parse import unquote

import jsonschema_rs
import re2
from pydantic import Field, ValidationInfo, model_validator
from pydantic_core import from_json, to_json

from domain import limits
from domain.base import Json, Model, Translatable, clip, storable
from domain.errors import Invalid
from domain.messages import Message

CheckType = Literal[
    "equals",
    "contains",
    "contains_any",
    "starts_with",
    "regex",
    "json",
    "max_words",
    "number",
    "max_latency_ms",
    "max_cost",
    "judge",
    "reference",
    "python",
]
JUDGED_CHECKS: tuple[CheckType, ...] = ("judge", "reference")
"""Each takes a call to the judge's model."""
WORKER_CHECKS: tuple[CheckType, ...] = (*JUDGED_CHECKS, "python")
"""Each has a grader on the workers. `run_check` decides the others."""
OF_THE_EXPECTED: tuple[CheckType, ...] = ("reference", "equals", "contains", "number")
"""With no value of its own, each of these takes the case's expected answer."""

# The time for an answer is its length times the size of the pattern or schema, so both sizes are bounded.
REGEX_INSTRUCTIONS = 20_000
SCHEMA_PARTS = 10_000

STORED = "stored"
"""The validation context of a check that was accepted before. Compiling it again could take seconds."""


class Check(Model):
    type: CheckType
    value: Json = None
    negate: bool = False
    ignore_case: bool = False
    tolerance: Annotated[float, Field(ge=0)] = Field(default=0, exclude_if=not_)
    """How far a `number` may be off."""

    @model_validator(mode="after")
    def _value_fits_type(self, info: ValidationInfo) -> Self:
        if info.context == STORED:
            return self
        value = self.value
        match self.type:
            case _ if value is None and self.type in OF_THE_EXPECTED:
                pass
            case "number" | "max_latency_ms" | "max_cost":
                if type(value) not in (int, float):
                    raise Invalid("{type} needs a number as its value", type=self.type)
            case "contains_any":
                if not (isinstance(value, list) and value and all(map(_is_text, value))):
                    raise Invalid("contains_any needs a list of texts as its value")
            case "max_words":
                if type(value) is not int or value < 1:
                    raise Invalid("max_words needs a whole number above 0 as its value")
            case "json":
                if value is not None:
                    _schema(to_json(value))
            case _ if not _is_text(value):
                raise Invalid("{type} needs text as its value", type=self.type)
            case "regex":
                _pattern(value, self.ignore_case)
        return self


class CheckResult(Model):
    type: str
    value: Any = None
    negate: bool = False
    passed: bool
    reason: Translatable = ""
    actual: Any = Field(default=None, exclude_if=lambda call: call is None)
    """For a check of calls: the call that met or broke it, or else the nearest."""


def fold(text: str, ignore_case: bool = True) -> str:
    """The form in which texts are compared."""
    if not ignore_case:
        return unicodedata.normalize("NFC", text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def check_result(check: Check, holds: bool, reason: str = "") -> CheckResult:
    passed = holds != check.negate
    return CheckResult(type=check.type, value=check.value, negate=check.negate, passed=passed, reason=reason)


def run_check(check: Check, answer: str) -> CheckResult:
    def form(text: str) -> str:
        return fold(text, check.ignore_case)

    match check.type:
        case "equals":
            return check_result(check, form(answer).strip() == form(check.value).strip())
        case "contains":
            return check_result(check, form(check.value) in form(answer))
        case "contains_any":
            text = form(answer)
            return check_result(check, any(form(option) in text for option in check.value))
        case "starts_with":
            return check_result(check, form(answer).lstrip().startswith(form(check.value).lstrip()))
        case "regex":
            pattern = _pattern(check.value, check.ignore_case)
            return check_result(check, bool(pattern.search(fold(answer, ignore_case=False))))
        case "max_words":
            words = len(answer.split())
            return check_result(check, words <= check.value, Message("{count} words", "words", count=words))
        case "json":
            fault = _json_fault(answer, check.value)
            return check_result(check, not fault, fault)
    raise TypeError(f"A {check.type} check needs a worker.")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _json_fault(answer: str, schema: object) -> str:
    try:
        document = from_json(answer, allow_inf_nan=False)
        if schema is not None:
            _schema(to_json(schema)).validate(document)
    except ValueError as error:
        # It may quote the JSON, where an escape can stand for any character.
        return storable(clip(str(error).partition("\n")[0], 300))
    return ""


@lru_cache(maxsize=256)
def _pattern(source: str, ignore_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors = not ignore_case, False
    try:
        pattern = re2.compile(fold(source, ignore_case=False), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise Invalid("the regex is not in RE2 syntax: {cause}", cause=cause) from None
    if pattern.programsize > REGEX_INSTRUCTIONS:
        raise Invalid("the regex is too large: lower its repeat counts")
    return pattern


def json_pointer(document: Any, pointer: str) -> Any:
    """What a reference such as `#/a/0` names."""
    head, *parts = unquote(pointer).split("/")
    if head == "#":
        with suppress(LookupError, TypeError, ValueError):
            for part in parts:
                key = part.replace("~1", "/").replace("~0", "~")
                document = document[int(key) if isinstance(document, list) else key]
            return document
    raise Invalid("$ref {path} names nothing here, and nothing is fetched.", path=clip(pointer, 80))


def schema_parts(schema: dict[str, Any]) -> Iterator[tuple[dict[str, Any] | list[Any], int]]:
    """Each object and list, with references written out, and how often a validator may visit it.

    Refuses references that multiply or loop: they can take a validator exponential time.
    """
    parts = 0
    pending: list[tuple[Any, int, int]] = [(schema, 1, 0)]
    while pending:
        part, visits, depth = pending.pop()
        children = [*part.values()] if isinstance(part, dict) else [*part]
        if isinstance(part, dict):
            for keyword in ("$dynamicRef", "$recursiveRef", *(("$id", "id") if depth else ())):
                # Only draft 4, which `$schema` must ask for, takes `id` as a base for references.
                if isinstance(part.get(keyword), str) and (
                    keyword != "id" or "draft-04" in str(schema.get("$schema"))
                ):
                    raise Invalid("{keyword} is not supported inside a JSON Schema", keyword=keyword)
            if isinstance(part.get("$ref"), str):
                children.append(json_pointer(schema, part["$ref"]))
            if part.keys() & {"unevaluatedProperties", "unevaluatedItems"}:
                visits *= 2  # These keywords validate their neighbours again.
        parts += visits * len(children)
        if parts > SCHEMA_PARTS or depth > 2 * limits.NESTING:
            raise Invalid(
                "a JSON Schema cannot refer to itself, or have over {limit} parts once $refs are written out",
                limit=SCHEMA_PARTS,
            )
        yield part, visits
        pending += [(child, visits, depth + 1) for child in children if isinstance(child, dict | list)]


def _refuse_reference(uri: str) -> NoReturn:
    raise LookupError("remote references are not followed")


@lru_cache(maxsize=256)
def _schema(source: bytes) -> jsonschema_rs.Validator:
    schema = from_json(source)
    if not isinstance(schema, dict):
        raise Invalid("json needs a JSON Schema object as its value, or none")
    list(schema_parts(schema))
    try:
        # The default engine for `pattern` backtracks; this one is linear.
        linear = jsonschema_rs.RegexOptions()
        return jsonschema_rs.validator_for(schema, retriever=_refuse_reference, pattern_options=linear)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise Invalid("the JSON Schema is not usable: {cause}", cause=str(error).partition("\n")[0]) from None
