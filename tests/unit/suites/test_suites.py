import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain import limits
from domain.errors import Invalid, TooLarge
from domain.suites.cases import Case
from domain.suites.suites import prepare, revision_of


def case(input="Hi", **fields):
    return Case(input=input, must_contain=["x"], **fields)


def revision(*cases):
    return revision_of([each.id for each in prepare(cases)])


def test_a_name_is_made_from_the_input_and_leaves_given_names_alone():
    names = [each.name for each in prepare([case("Hi\n there"), case("Hi there"), case(name="Hi there (2)")])]
    assert names == ["Hi there", "Hi there (3)", "Hi there (2)"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("a (2)\n\x1f", min_size=1, max_size=70).filter(str.strip), max_size=20))
def test_names_are_unique_and_saving_again_changes_nothing(inputs):
    stored = prepare([case(text) for text in inputs])
    assert len({each.name for each in stored}) == len(inputs)
    assert prepare([Case.model_validate_json(each.body) for each in stored]) == stored


def test_the_revision_follows_content_and_order_but_not_the_order_of_variables():
    assert revision(case(vars={"a": "1", "b": "2"})) == revision(case(vars={"b": "2", "a": "1"}))
    assert revision(case("a"), case("b")) != revision(case("b"), case("a"))
    assert revision(case("a")) != revision(case("a", tags=["t"]))


def test_a_repeated_name_and_too_many_cases_are_refused():
    with pytest.raises(Invalid, match="“same”"):
        prepare([case(name="same"), case("other", name="same")])
    with pytest.raises(TooLarge):
        prepare([case()] * (limits.SUITE_CASES + 1))
