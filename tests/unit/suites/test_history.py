from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.web.i18n.vocabulary import FIELDS
from domain.suites.applying import merge
from domain.suites.cases import Case
from domain.suites.history import Difference, changes_between
from domain.suites.suites import SuiteSummary, chunked

# Every second one ends a chunk.
ids = st.integers(0, 1000).map(lambda number: number * 64)
# An id follows from a case's name and its text, here one of three.
suites = st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2)).map(
    lambda texts: {name: ord(name) * 10 + text for name, text in texts.items()}
)


@given(st.lists(ids), st.integers(0, 20), st.integers(0, 1), st.lists(ids, max_size=1))
def test_chunks_hold_the_ids_in_order_and_an_edit_makes_at_most_two(before, position, removed, added):
    after = before[:position] + added + before[position + removed :]
    (old, _), (new, rest) = chunked(before), chunked(after)
    assert list(chain(*new, rest)) == after
    assert len([chunk for chunk in new if chunk not in old]) <= 2


@pytest.mark.parametrize(
    ("last_file", "saved", "file", "outcome", "said"),
    [
        (1, 1, 2, 2, None),
        (1, 1, None, None, None),
        (None, 2, None, 2, "kept"),
        (1, 2, 1, 2, "kept"),
        (1, 2, 3, 3, "overwritten"),
        (None, 2, 3, 3, "overwritten"),
        (1, 2, 2, 2, None),
        (1, 2, None, None, None),
        (1, None, 1, 1, None),
    ],
)
def test_a_case_follows_the_file_when_the_file_changes_it(last_file, saved, file, outcome, said):
    merged = merge(*({"a": each} if each else {} for each in (file, saved, last_file)))
    assert merged.ids == ([outcome] if outcome else [])
    assert (merged.kept, merged.overwritten) == (["a"] * (said == "kept"), ["a"] * (said == "overwritten"))


@given(suites, suites, suites)
def test_applying_again_changes_nothing_and_pruning_gives_the_file(file, saved, last_file):
    once = merge(file, saved, last_file)
    again = merge(file, {chr(each // 10): each for each in once.ids}, file)
    assert again == (once.ids, again.kept, [])
    assert set(again.kept) == set(once.kept)
    assert merge(file, saved, last_file, prune=True).ids == list(file.values())


def test_a_change_counts_every_case_and_names_the_first_hundred_removed():
    before = {f"case-{n}": n for n in range(151)}
    change = Difference(before, {"case-0": 200, "new": 201}).leading_to(SuiteSummary(agent_id="a"))
    assert (change.added, change.changed, change.removed) == (1, 1, 150)
    assert change.removed_names == list(before)[1:101]


def test_fields_are_compared_innermost_and_a_default_is_a_value():
    before = Case(input="Hi", must_contain=["x"], vars={"city": "Oslo", "day": "1"})
    checks = [{"type": "max_words", "value": 5}]
    after = Case(input="Hi", checks=checks, vars={"city": "Rome", "day": "1"}, critical=True)
    assert {each.field: (each.before, each.after) for each in changes_between(before, after)} == {
        "vars.city": ("Oslo", "Rome"),
        "must_contain": (["x"], []),
        "checks": ([], checks),
        "critical": (False, True),
    }


def test_every_field_that_a_diff_can_show_has_a_label():
    assert Case.model_fields.keys() <= FIELDS.keys()
