import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import coverage as simulation
from domain.agents.agents import AgentFields
from domain.agents.variants import unsaved_variant
from domain.verdicts.ablation import Ablation
from domain.verdicts.coverage import BASE, EXACT, CoverageState, RuleCoverage, Series, rules_of
from domain.verdicts.significance import Tally

SCENARIOS = {each.name: each for each in simulation.SCENARIOS}


def measuring(**definition):
    agent = AgentFields(name="A", definition=definition)
    return CoverageState.model_construct(
        agent=agent,
        base=unsaved_variant("a", agent),
        rules=[RuleCoverage(rule=rule) for rule in rules_of(agent)],
        error_code=None,
    )


def prompt_of(side, wording):
    return measuring(constraints=["A.", "B.", "C.", "D."]).variant(Series(side, wording)).prompt


def play(passes, rules=1, cases=20, named=None, stored=None, budget=10_000):
    """`passes(series, case)` is None for an error. Returns the outcomes, and the calls of each side."""
    ablation, outcomes, calls = Ablation(range(cases), named or {}, stored or {}, {}, {}), {}, Counter()
    while True:
        pending = [rule for rule in range(1, rules + 1) if rule not in outcomes]
        settled, asks = ablation.next_round(pending, budget - calls.total())
        outcomes |= settled
        if not asks:
            return outcomes, calls
        for series, asked in asks.items():
            known = ablation.answers.setdefault(series, {})
            assert not known.keys() & asked
            calls[series.side] += series.repeats * len(asked)
            for case in asked:
                result = passes(series, case)
                known[case] = Tally(*(series.repeats * (result is each) for each in (True, False, None)))
                if series.side != BASE and series.wording == EXACT and result:
                    ablation.without_any[case] = Tally(ablation.without_any.get(case, Tally()).passed + 1)


def test_the_base_is_asked_once_for_all_the_rules_that_a_case_needs():
    outcomes, calls = play(lambda series, case: case != 3 or series.side == BASE, rules=3)
    assert {(each.status, *each.broken) for each in outcomes.values()} == {("tested", 3)}
    assert calls == dict.fromkeys(range(4), 20 + 9)


def test_cases_that_name_a_rule_settle_it_only_if_they_break():
    outcomes, calls = play(lambda series, case: series.side != case or case == 0, 2, named={1: [1], 2: [5]})
    assert [(each.broken, each.partial) for _, each in sorted(outcomes.items())] == [
        ([1], True),
        ([2], False),
    ]
    assert (calls[1], calls[2]) == (1 + 9, 20 + 9)


def test_of_many_broken_cases_ten_are_confirmed():
    outcomes, calls = play(lambda series, case: series.side == BASE, cases=100)
    assert (len(outcomes[1].broken), outcomes[1].partial, calls[1]) == (10, True, 100 + 90)


def test_one_broken_case_outweighs_many_fixed_ones():
    outcomes, _ = play(lambda series, case: (series.side == BASE) == (case == 19))
    assert (outcomes[1].status, outcomes[1].broken, len(outcomes[1].fixed)) == ("tested", [19], 10)


def test_a_baseline_only_nominates():
    stale = {case: Tally(0, 1) if case == 0 else Tally(1) for case in range(20)}
    outcomes, calls = play(lambda series, case: case > 1 or (case == 0 and series.side == BASE), stored=stale)
    assert (outcomes[1].broken, calls[BASE]) == ([0], 2 + 9)


def test_a_case_that_hangs_on_one_wording_is_no_finding():
    outcomes, _ = play(lambda series, case: case > 0 or series.side == BASE or series.wording > 1)
    assert outcomes[1].status == "untested"


@pytest.mark.parametrize(
    ("passes", "statuses"),
    [
        (lambda prompt: "Constraints:\n- A.\n- B.\n- C.\n- D.\n\n" in prompt, ["untested"] * 4),
        (lambda prompt: prompt.count("\n- ") >= prompt_of(BASE, EXACT).count("\n- "), ["untested"] * 4),
        (lambda prompt: prompt.count("\n- ") < prompt_of(BASE, EXACT).count("\n- "), ["untested"] * 4),
        (lambda prompt: all(f"- {rule}." in prompt for rule in "ABC"), ["tested"] * 3 + ["untested"]),
        (lambda prompt: not all(f"- {rule}." in prompt for rule in "AB"), ["harmful"] * 2 + ["untested"] * 2),
        (lambda prompt: not all(f"- {rule}." in prompt for rule in "ABC"), ["untested"] * 4),
    ],
    ids=[
        "any edit",
        "a shorter list",
        "a longer list",
        "three needed",
        "two in conflict",
        "many edits fix it",
    ],
)
def test_a_case_counts_only_if_it_hangs_on_the_rule_itself(passes, statuses):
    outcomes, _ = play(lambda series, case: case > 0 or passes(prompt_of(*series)), rules=4)
    assert [each.status for _, each in sorted(outcomes.items())] == statuses


@pytest.mark.parametrize("erring", [BASE, 1])
def test_an_error_on_either_side_is_never_untested(erring):
    outcomes, _ = play(lambda series, case: None if (series.side, case) == (erring, 7) else True)
    assert (outcomes[1].status, outcomes[1].unconfirmed) == ("errors", [7])


@settings(max_examples=40)
@given(st.integers(1, 900), st.booleans(), st.booleans())
def test_a_short_budget_is_kept_and_makes_no_rule_untested(budget, named, stored):
    scenario = simulation.Scenario("", "tested", 20, 1, rules=20, cases=20, mix="passing")
    scenario = scenario._replace(budget=budget, named=named, stored=stored)
    outcomes, calls, _ = simulation.measure(scenario, random.Random(budget))
    statuses = Counter(each.status for each in outcomes.values())
    assert calls <= budget
    assert statuses["tested"] + statuses["budget"] == 20
    assert statuses["tested"] >= budget // 100


@pytest.mark.parametrize("name", ["5 rules hold 1 case each, 5 brittle cases", "1 rule breaks 1 case"])
def test_in_simulation_it_finds_what_matters_and_little_else(name):
    assert simulation.meets_target(SCENARIOS[name], simulation.simulate(SCENARIOS[name], 10))


def test_a_side_lacks_every_copy_of_its_rule_and_nothing_else():
    state = measuring(constraints=["Be brief."], completion=["Be brief."])
    whole, without = (state.variant(Series(side, EXACT)).prompt.split("\n\n") for side in (BASE, 1))
    assert len(state.rules) == 1
    assert without == [section for section in whole if "Be brief." not in section]
    assert without[-1].startswith("Environment:")
