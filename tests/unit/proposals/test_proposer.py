import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.evaluations.results import ResultWithCase
from domain.proposals.improvements import Candidate
from domain.proposals.proposer import MOST_SHOWN, Copying, Suggestions, best, candidates, divide, spread
from domain.suites.cases import Case


def failure(number, question, missed):
    case = Case(input=question, must_contain=[missed])
    return ResultWithCase(sample=number, case_id=number, name=str(number), case=case, missed=[missed])


@given(st.lists(st.tuples(st.sampled_from(["Q", "q", " q "]), st.integers(0, 40), st.sampled_from("abc"))))
def test_no_input_is_both_shown_and_held_back(drawn):
    failures = [failure(n, f"{stem}{number}", missed) for n, (stem, number, missed) in enumerate(drawn)]
    shown, held_back = ([each.case.question.strip().lower() for each in part] for part in divide(failures))
    distinct = {each.case.question.strip().lower() for each in failures}
    assert sorted(shown + held_back) == sorted(distinct)
    assert len(shown) <= MOST_SHOWN
    assert (bool(shown), bool(held_back)) == (len(distinct) > 0, len(distinct) > 1)


def test_each_kind_of_failure_lands_on_both_sides():
    parts = divide([failure(n, f"Question {n}", missed) for n, missed in enumerate("abcabc")])
    assert [[each.missed[0] for each in part] for part in parts] == [list("abc"), list("abc")]


@given(st.integers(0, 50), st.integers(0, 60))
def test_a_spread_repeats_nothing(size, most):
    assert len(set(spread(range(size), most))) == min(size, most)


SHOWN = [
    Case(
        input="My order AB-20931 never came, and I have waited for three weeks. I am ann@mail.test.",
        must_contain=["help@shop.test", "Your parcel left our warehouse on Monday"],
    ),
    Case(input="Кто написал Гамлета?", must_contain=["Шекспир"]),
]
OTHERS = [Case(input="Whom do I write to?", must_contain=["help@shop.test"])]


@pytest.mark.parametrize(
    ("rule", "copies"),
    [
        ("Refund order ab-20931.", True),
        ("Write to ann@mail.test.", True),
        ("If they say “never came,  and I HAVE waited for three weeks”, apologise.", True),
        ("Say that your parcel left our warehouse on Monday.", True),
        ("На вопрос «кто написал Гамлета» отвечай верно.", True),
        ("Give the address help@shop.test.", False),
        ("Apologise when an order never came.", False),
    ],
)
def test_what_counts_as_copying(rule, copies):
    assert Copying("You are Support.", SHOWN, OTHERS).is_in(rule) == copies


def test_what_the_prompt_already_says_is_not_copied():
    assert not Copying("Order numbers look like AB-20931.", SHOWN, []).is_in("Check it against AB-20931.")


def test_suggestions_become_the_smallest_changes_that_they_could_be():
    agent = AgentFields(name="A", definition={"constraints": ["Old.", "Kept."]})
    changes = [
        {"rule": "New\nrule.", "replaces": "Old."},
        {"rule": "Kept.", "replaces": "No such rule."},
        {"rule": "", "replaces": "Old."},
    ]
    found = candidates(Suggestions(changes=changes), agent, Copying("", SHOWN, []), [])
    assert [each.change(agent).definition.constraints for each in found if not each.dropped] == [
        ["Old.", "Kept.", "New rule."],
        ["New rule.", "Kept."],
        ["Kept."],
    ]
    assert not candidates(Suggestions(changes=changes), agent, Copying("", SHOWN, []), found)


def test_the_best_gains_most_and_of_equals_removes_nothing():
    harmful, replacing = (
        Candidate(rule="a", fixed=3, broken=3),
        Candidate(rule="b", replaces="x", fixed=2, broken=0),
    )
    adding = Candidate(rule="longer", fixed=2, broken=0)
    assert (best([harmful, replacing, adding]), best([harmful, Candidate(rule="untried")])) == (adding, None)
