"""Checks on an answer. Those that need no worker are decided here. effort.py says if that is quick."""

import ast
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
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
from domain.suites.numbers import as_number, is_within, last_number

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
"""Each has a grader on the workers. `run_check` and `check_limit` decide the others."""
LIMIT_CHECKS: tuple[CheckType, ...] = ("max_latency_ms", "max_cost")
"""These are about what an answer took, and not about its text."""
OF_THE_EXPECTED: tuple[CheckType, ...] = ("reference", "equals", "contains", "number")
"""With no value of its own, each of these takes the case's expected answer."""

# The time for an answer is its length times the size of the pattern or schema, so both sizes are bounded.
REGEX_INSTRUCTIONS = 20_000
SCHEMA_PARTS = 10_000
PYTHON_CHARACTERS = 20_000

OF_A_NUMBER = ("number", "max_words", *LIMIT_CHECKS)
_PLAIN_MARKS = {
    ord(mark): plain
    for plain, marks in {
        "'": "‘’‚‛ʼ′‹›",
        '"': "“”„‟″«»",
        "-": "‐‑‒–—―−",
        " ": ["\u00a0", "\u202f", "\u205f", "\u3000", *map(chr, range(0x2000, 0x200B))],
        "": "\u00ad\u200b\u2060\ufeff",
    }.items()
    for mark in marks
}

STORED = "stored"
"""The validation context of a check that was accepted before. Compiling it again could take seconds."""


class Check(Model):
    type: CheckType
    value: Json = None
    negate: bool = False
    ignore_case: bool = False
    tolerance: Annotated[float, Field(ge=0)] = Field(default=0, exclude_if=not_)
    """How far a `number` may be off."""

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == STORED or not isinstance(given, dict):
            return given
        fields = dict(given)
        for option in ("negate", "ignore_case", "tolerance"):
            if fields.get(option, 0) in (None, ""):
                del fields[option]
        if isinstance(kind := fields.get("type"), str):
            fields["type"] = kind = kind.strip().lower()
        for name in ("value", "tolerance") if kind in OF_A_NUMBER else ():
            if isinstance(text := fields.get(name), str) and (number := as_number(text)) is not None:
                fields[name] = number
        return fields

    @model_validator(mode="after")
    def _value_fits_type(self, info: ValidationInfo) -> Self:
        if info.context == STORED:
            return self
        if self.tolerance and self.type != "number":
            raise Invalid("only a number check has a tolerance")
        value = self.value
        match self.type:
            case _ if value is None and self.type in OF_THE_EXPECTED:
                pass
            case "number" | "max_latency_ms" | "max_cost":
                if type(value) not in (int, float):
                    raise Invalid("{type} needs a number as its value", type=self.type)
                if value < 0 and self.type in LIMIT_CHECKS:
                    raise Invalid("{type} cannot be below 0", type=self.type)
            case "reference" if isinstance(value, list) and value and all(map(_is_text, value)):
                pass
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
            case "python":
                _require_function(value)
        return self

    @property
    def alternatives(self) -> list[Any]:
        """The values of which any will do."""
        return self.value if isinstance(self.value, list) else [self.value]


class CheckResult(Model):
    type: str
    value: Any = None
    negate: bool = False
    passed: bool
    reason: Translatable = ""
    actual: Any = Field(default=None, exclude_if=lambda call: call is None)
    """For a check of calls: the call that met or broke it, or else the nearest."""


def fold(text: str, ignore_case: bool = True) -> str:
    """One form for a text's Unicode spellings. Cases are stored in it for search, so it must not change."""
    if not ignore_case:
        return unicodedata.normalize("NFC", text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


class Passage:
    """A text to compare with phrases, whichever quotes, dashes and spaces each is set with."""

    def __init__(self, text: str, ignore_case: bool = True) -> None:
        self._text, self._ignore_case = text, ignore_case
        self._plain = fold(_with_plain_marks(text), ignore_case)

    @cached_property
    def _as_set(self) -> str:
        return fold(self._text, self._ignore_case)

    def beside(self, phrase: str) -> tuple[str, str]:
        """The text and the phrase, in one form."""
        plain = _with_plain_marks(phrase)
        # Someone who forbids “—” means that very mark, and not every hyphen.
        if plain != phrase and not any(map(str.isalnum, phrase)):
            return self._as_set, fold(phrase, self._ignore_case)
        return self._plain, fold(plain, self._ignore_case)

    def __contains__(self, phrase: str) -> bool:
        text, phrase = self.beside(phrase)
        return phrase in text


def _with_plain_marks(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN_MARKS)


def check_result(check: Check, holds: bool, reason: str = "") -> CheckResult:
    passed = holds != check.negate
    return CheckResult(type=check.type, value=check.value, negate=check.negate, passed=passed, reason=reason)


def run_check(check: Check, answer: str) -> CheckResult:
    """The check must have its value: see `Case.filled`."""
    match check.type:
        case "equals":
            pairs = map(Passage(answer, check.ignore_case).beside, check.alternatives)
            return check_result(check, any(text.strip() == wanted.strip() for text, wanted in pairs))
        case "contains" | "contains_any":
            passage = Passage(answer, check.ignore_case)
            return check_result(check, any(wanted in passage for wanted in check.alternatives))
        case "starts_with":
            text, wanted = Passage(answer, check.ignore_case).beside(check.value)
            return check_result(check, text.lstrip().startswith(wanted.lstrip()))
        case "number":
            if (found := last_number(answer)) is None:
                return check_result(check, False, Message("it has no number", "no_number"))
            holds = any(is_within(check.tolerance, found, wanted) for wanted in check.alternatives)
            reason = Message("its last number is {number}", "last_number", number=str(found))
            return check_result(check, holds, reason)
        case "regex":
            pattern = _pattern(check.value, check.ignore_case)
            return check_result(check, bool(pattern.search(fold(answer, ignore_case=False))))
        case "max_words":
            words = len(answer.split())
            return check_result(check, words <= check.value, Message("{count} words", "words", count=words))
        case "json":
            fault = _json_fault(answer, check.value)
            return check_result(check, not fault, fault)
    raise TypeError(f"A {check.type} check needs more than the answer's text.")


def check_limit(check: Check, measured: float) -> CheckResult:
    if check.type == "max_latency_ms":
        reason = Message("it took {count} ms", "latency", count=measured)
    else:
        cost = f"{measured:.10f}".rstrip("0").rstrip(".")
        reason = Message("it cost {cost}", "cost", cost=cost)
    # A sum of prices is off in its last digits.
    return check_result(check, round(measured, 12) <= check.value, reason)


@lru_cache(maxsize=256)
def _require_function(source: str) -> None:
    """Only reads the source. It runs nowhere but in a sandbox."""
    if len(source) > PYTHON_CHARACTERS:
        raise Invalid("a python check is limited to {limit} characters", limit=PYTHON_CHARACTERS)
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise Invalid(
            "line {line} of the python check is not valid: {cause}", line=error.lineno, cause=error.msg
        ) from None
    except (RecursionError, MemoryError):
        raise Invalid("the python check is nested too deeply") from None
    if not any(isinstance(each, ast.FunctionDef) and each.name == "check" for each in statements):
        raise Invalid("a python check must define check(answer) or check(answer, case)")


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
