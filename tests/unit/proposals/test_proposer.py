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


PROMPT = "You help {{name}}.\n- Use no courtesies at all.\n- Sign as {{ shop | upper }}."


def edits(agent, **change):
    """What each candidate makes of the prompt, or why it is dropped."""
    found = candidates(Suggestions(changes=[change]), agent, Copying(agent.prompt.text, SHOWN, []), [])
    return [each.dropped or each.change(agent).prompt for each in found]


@pytest.mark.parametrize(
    ("rule", "replaces", "expected"),
    [
        ("Thank.", "- use no courtesy at all", PROMPT.replace("Use no courtesies at all.", "Thank.")),
        ("", "Use no courtesies at all.", PROMPT.replace("- Use no courtesies at all.\n", "")),
        ("Thank {{name}}.", "You help {{name}}.", PROMPT.replace("You help", "Thank")),
        ("Thank {{name}}.", None, f"{PROMPT}\n\nThank {{{{name}}}}."),
        ("Thank.", "courtesies", f"{PROMPT}\n\nThank."),
        ("Thank Ann.", "You help {{name}}.", "changes_variables"),
        ("Sign as {{shop}}.", "Sign as {{ shop | upper }}.", "changes_variables"),
        ("Thank {{customer}}.", "", "changes_variables"),
        ("Refund order AB-20931.", "Use no courtesies at all.", "copies_a_case"),
        ("Use no courtesies at all.", "", "changes_nothing"),
    ],
)
def test_a_hand_written_prompt_gets_one_small_edit(rule, replaces, expected):
    agent = AgentFields(name="A", system_prompt=PROMPT)
    assert edits(agent, rule=rule, replaces=replaces, section="completion")[-1] == expected


@pytest.mark.parametrize(
    ("fields", "change"),
    [
        ({"system_prompt": "Help."}, {"rule": "", "replaces": "Help."}),
        ({"system_prompt": "Help now. " * 10_000}, {"rule": "Thank."}),
        ({"definition": {"constraints": [f"Rule {n}." for n in range(100)]}}, {"rule": "Thank."}),
    ],
)
def test_an_edit_keeps_to_the_limits(fields, change):
    assert edits(AgentFields(name="A", **fields), **change)[-1] == "past_a_limit"


def test_a_change_does_not_fit_an_agent_that_has_since_got_it_or_changed_its_kind_of_prompt():
    rule, sentence = Candidate(rule="Thank."), Candidate(section="prompt", rule="Thank.")
    compiled, written = AgentFields(name="A"), AgentFields(name="A", system_prompt="Help.")
    assert (rule.flaw(compiled), sentence.flaw(written)) == (None, None)
    assert rule.flaw(written) == sentence.flaw(compiled) == "changes_nothing"
    assert sentence.flaw(AgentFields(name="A", system_prompt="Help. Thank.")) == "changes_nothing"


def test_the_best_gains_most_and_of_equals_removes_nothing():
    harmful, replacing = (
        Candidate(rule="a", fixed=3, broken=3),
        Candidate(rule="b", replaces="x", fixed=2, broken=0),
    )
    adding = Candidate(rule="longer", fixed=2, broken=0)
    assert (best([harmful, replacing, adding]), best([harmful, Candidate(rule="untried")])) == (adding, None)
