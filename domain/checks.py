"""Checks on an answer. All but `judge` are decided here, in time linear in the answer."""

import unicodedata
from functools import lru_cache
from typing import Any, Literal, NoReturn, Self

import jsonschema_rs
import re2
from pydantic import model_validator
from pydantic_core import from_json, to_json

from domain.base import Json, Model, clip
from domain.errors import Invalid

CheckType = Literal[
    "equals", "contains", "contains_any", "starts_with", "regex", "json", "max_words", "judge"
]


class Check(Model):
    type: CheckType
    value: Json = None
    negate: bool = False
    ignore_case: bool = False

    @model_validator(mode="after")
    def _value_fits_type(self) -> Self:
        value = self.value
        match self.type:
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
    reason: str = ""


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
            return check_result(check, bool(_pattern(check.value, check.ignore_case).search(answer)))
        case "max_words":
            words = len(answer.split())
            return check_result(check, words <= check.value, f"{words} words")
        case "json":
            fault = _json_fault(answer, check.value)
            return check_result(check, not fault, fault)
    raise TypeError("A judge check needs a model.")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _json_fault(answer: str, schema: object) -> str:
    try:
        document = from_json(answer, allow_inf_nan=False)
        if schema is not None:
            _schema(to_json(schema)).validate(document)
    except ValueError as error:
        return clip(str(error).partition("\n")[0], 300)
    return ""


@lru_cache(maxsize=256)
def _pattern(source: str, ignore_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors = not ignore_case, False
    try:
        return re2.compile(source, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise Invalid("the regex is not in RE2 syntax: {cause}", cause=cause) from None


def _refuse_reference(uri: str) -> NoReturn:
    raise LookupError("remote references are not followed")


@lru_cache(maxsize=256)
def _schema(source: bytes) -> jsonschema_rs.Validator:
    schema = from_json(source)
    if not isinstance(schema, dict):
        raise Invalid("json needs a JSON Schema object as its value, or none")
    try:
        # The default engine for `pattern` backtracks; this one is linear.
        linear = jsonschema_rs.RegexOptions()
        return jsonschema_rs.validator_for(schema, retriever=_refuse_reference, pattern_options=linear)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise Invalid("the JSON Schema is not usable: {cause}", cause=str(error).partition("\n")[0]) from None
