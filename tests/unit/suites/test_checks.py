import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from domain.suites.checks import Check, fold, run_check

seeded = settings(derandomize=True, deadline=None)
texts = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=20)
phrases = texts.filter(str.strip)
PERSON = {
    "$defs": {"name": {"type": "string"}},
    "properties": {"name": {"$ref": "#/$defs/name"}},
    "required": ["name"],
}


def passes(type, value, answer, **options):
    return run_check(Check(type=type, value=value, **options), answer).passed


@pytest.mark.parametrize(
    ("type", "value", "good", "bad"),
    [
        ("equals", "Paris", " Paris\n", "paris"),
        ("contains", "café", "a cafe\u0301 here", "a cafe here"),
        ("contains_any", ["yes", "да"], "ну да", "no"),
        ("starts_with", "Dear", "\nDear Ann", "My Dear"),
        ("regex", r"\b\d{3}\b", "code 404.", "code 4040"),
        ("regex", "café", "cafe\u0301", "cafe"),
        ("max_words", 2, "one\ntwo ", "one two three"),
        ("json", None, " [1] ", "NaN"),
        ("json", None, "{}", "[" * 100_000),
        ("json", PERSON, '{"name": "Ann"}', '{"name": 1}'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_check_tells_good_from_bad_and_negate_inverts_it(type, value, good, bad):
    assert [passes(type, value, answer) for answer in (good, bad)] == [True, False]
    assert [passes(type, value, answer, negate=True) for answer in (good, bad)] == [False, True]


@pytest.mark.parametrize("type", ["equals", "contains", "starts_with", "regex"])
def test_case_counts_unless_it_is_ignored(type):
    assert not passes(type, "Привет", "ПРИВЕТ")
    assert passes(type, "Привет", "ПРИВЕТ", ignore_case=True)


@seeded
@given(phrases, st.sampled_from(["equals", "contains", "starts_with"]), st.booleans())
def test_a_text_matches_itself_however_it_is_composed(text, type, ignore_case):
    assert passes(type, text, unicodedata.normalize("NFD", text), ignore_case=ignore_case)


@seeded
@given(texts)
def test_folding_ignores_composition(text):
    assert fold(unicodedata.normalize("NFD", text)) == fold(text)


def doubling_schema(levels):
    steps = {f"a{n + 1}": {"allOf": [{"$ref": f"#/$defs/a{n}"}] * 2} for n in range(levels)}
    return {"$defs": {"a0": {"type": "integer"}, **steps}, "$ref": f"#/$defs/a{levels}"}


@pytest.mark.parametrize(
    ("type", "value", "cause"),
    [
        ("contains", " ", "needs text"),
        ("contains_any", [], "list of texts"),
        ("max_words", True, "whole number"),
        ("judge", None, "needs text"),
        ("regex", r"(a)\1", "RE2"),
        ("regex", "(.*a){1000}" * 5, "too large"),
        ("json", "object", "JSON Schema object"),
        ("json", {"type": "thing"}, "not usable"),
        ("json", {"maximum": float("inf")}, "finite"),
        ("json", {"pattern": "(?=a)"}, "not usable"),
        ("json", {"$ref": "other.json"}, "nothing is fetched"),
        ("json", {"anyOf": [{"items": {"$ref": "#"}}] * 2}, "refer to itself"),
        ("json", {"items": {"$dynamicRef": "#a"}}, "not supported"),
        ("json", doubling_schema(40), "parts"),
    ],
)
def test_a_check_that_cannot_be_run_is_refused_when_written(type, value, cause):
    with pytest.raises(ValidationError, match=cause):
        Check(type=type, value=value)


def test_patterns_that_would_backtrack_for_ever_are_decided():
    text = "a" * 50_000 + "!"
    assert not passes("regex", "(a+)+$", text)
    assert not passes("json", {"pattern": "^(a+)+$"}, f'"{text}"')
    closed = {"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False}
    assert not passes("json", closed, f'{{"{text}": 1}}')
