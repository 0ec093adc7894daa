from math import sqrt
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from benchmarks.verdicts import SCENARIOS, Scenario, meets_target, simulate
from domain.verdicts.evidence import Batch, Conclusion, Counts, Evidence
from domain.verdicts.significance import Pair, Tally, by_answer, by_case, fisher

PASS, FAIL, ERROR = Tally(passed=1), Tally(failed=1), Tally(errors=1)
FELL, ROSE, FAILED = Pair(PASS, FAIL), Pair(FAIL, PASS), Pair(FAIL, FAIL)


class Case(NamedTuple):
    """A first pair and each side's answers, which repeat: + passes, - fails, ! errs."""

    first: Pair
    base: str
    candidate: str
    exact: tuple[str, str] | None = None
    """The answers without an inert line, if they differ."""
    critical: bool = False
    begun: int = 0


class Outcome(NamedTuple):
    conclusion: Conclusion
    calls: int
    rounds: list[list[Batch]]

    @property
    def summary(self):
        return self.conclusion.verdict, list(self.conclusion.findings.values()), self.calls


def compare(cases, budget=2000, stored=False, same_text=False):
    def tally(number, side, kind):
        case = cases[number]
        sides = case.exact if case.exact and kind != "varied" else (case.base, case.candidate)
        times = asked.get((number, side, kind), 0) + (case.begun if kind == "varied" else 0)
        return Tally(*map((sides[side == "candidate"] * times)[:times].count, "+-!"))

    def counts(number):
        pairs = [Pair(*(tally(number, side, kind) for side in Pair._fields)) for kind in ("varied", "exact")]
        case = cases[number]
        return Counts(number, case.first, tally(number, "base", "recheck"), *pairs, case.critical)

    cases, asked, rounds = [Case(*case) for case in cases], {}, []
    while True:
        assert len(rounds) < 100
        evidence = Evidence(map(counts, range(len(cases))), budget=budget, stored=stored, same_text=same_text)
        if not (batches := evidence.next_round()):
            return Outcome(evidence.conclude(), sum(asked.values()), rounds)
        rounds.append(batches)
        for side, kind, repeats, chosen in batches:
            for case in chosen:
                asked[case, side, kind] = asked.get((case, side, kind), 0) + repeats


@pytest.mark.parametrize(
    ("cases", "verdict", "findings", "calls"),
    [
        ([(Pair(PASS, PASS), "+", "-")], "no_change", [], 0),
        ([(FAILED, "+", "-")], "no_change", [], 0),
        ([(FELL, "+", "-")], "regressed", ["broken"], 18),
        ([(FELL, "+", "+--------")], "regressed", ["broken"], 18),
        ([(FELL, "+", "------+++")], "no_change", ["flaky"], 18),
        ([(ROSE, "-", "+")], "improved", ["fixed"], 18),
        ([(FELL, "+", "-"), (ROSE, "-", "+")], "mixed", ["broken", "fixed"], 36),
        ([(FELL, "+-", "-+")], "no_change", ["flaky"], 12),
        ([(Pair(PASS, ERROR), "+", "+")], "incomplete", ["unconfirmed"], 0),
        ([(FELL, "+", "!")], "incomplete", ["unconfirmed"], 6),
        ([(FELL, "+", "----!")], "regressed", ["broken"], 18),
        ([(ROSE, "-", "+"), (Pair(ERROR, PASS), "+", "+")], "incomplete", ["fixed", "unconfirmed"], 18),
        ([(FELL, "+", "-"), (Pair(ERROR, PASS), "+", "+")], "regressed", ["broken", "unconfirmed"], 18),
        ([(FELL, "+", "+", ("+", "-"))], "no_change", ["flaky"], 6),
        ([(FELL, "+", "+", ("+", "-"), True)], "regressed", ["broken"], 24),
        ([(FELL, "+", "-", ("+", "+"), True)], "regressed", ["broken"], 24),
        ([(FELL, "+", "+", ("+-", "-+"), True)], "no_change", ["flaky"], 18),
        ([(FELL, "-", "-")] * 30, "no_change", ["flaky"] * 30, 180),
    ],
)
def test_verdicts_side_by_side(cases, verdict, findings, calls):
    assert compare(cases).summary == (verdict, findings, calls)


@pytest.mark.parametrize(
    ("cases", "verdict", "findings", "calls"),
    [
        ([(FAILED, "-", "-")], "no_change", [], 1),
        ([(FAILED, "+", "-")] * 3, "regressed", ["broken"] * 3, 57),
        ([(FAILED, "!", "-")], "incomplete", ["unconfirmed"], 1),
        ([(FAILED, "+", "+", ("+", "-"), True)], "regressed", ["broken"], 25),
        ([(Pair(ERROR, PASS), "+", "+")], "no_change", [], 1),
        ([(Pair(ERROR, FAIL), "+", "-")], "regressed", ["broken"], 19),
        ([(ROSE, "-", "+")], "improved", ["fixed"], 18),
        ([(ROSE, "+", "+")] * 500, "no_change", [], 500),
        ([(FELL, "-", "-")] * 3, "incomplete", ["drifted"] * 3, 21),
        ([(FELL, "-", "-")] * 2, "incomplete", ["drifted"] * 2, 38),
        ([(FELL, "-", "-")], "no_change", ["flaky"], 1),
        ([(Pair(Tally(passed=5), Tally(failed=5)), "-", "-")], "incomplete", ["drifted"], 11),
        ([(FELL, "-", "--+")] * 3, "no_change", ["flaky"] * 3, 21),
        ([(FELL, "-", "!")] * 3, "incomplete", ["unconfirmed"] * 3, 21),
        ([(FELL, "-", "-")] * 3 + [(FAILED, "-", "-")] * 50, "no_change", ["flaky"] * 3, 53),
        ([(FELL, "-", "-")] * 3 + [(FELL, "+", "-")], "regressed", ["drifted"] * 3 + ["broken"], 40),
        ([(FELL, "-", "-")] * 3 + [(ROSE, "-", "+")], "incomplete", ["drifted"] * 3 + ["fixed"], 75),
        # What passes under the base's exact text alone has not drifted.
        ([(FELL, "-", "-", ("+", "-"))] * 3, "no_change", ["flaky"] * 3, 21),
    ],
)
def test_verdicts_against_a_stored_baseline(cases, verdict, findings, calls):
    assert compare(cases, stored=True).summary == (verdict, findings, calls)


def test_evaluating_again_looks_only_for_drift():
    cases = [(FELL, "-", "-")] * 4 + [(FELL, "+", "+"), (FAILED, "-", "-")]
    outcome = compare(cases, stored=True, same_text=True)
    assert outcome.summary == ("incomplete", ["drifted"] * 4 + ["flaky"], 5 + 4 * 6)


def test_a_broad_mild_fall_is_a_regression_though_no_case_is_broken():
    conclusion = compare([(FELL, "+", "++-")] * 6).conclusion
    assert (conclusion.verdict, conclusion.broadly_worse) == ("regressed", True)
    assert set(conclusion.findings.values()) == {"flaky"}


def test_partial_gaps_in_a_few_cases_are_not_a_broad_fall():
    assert compare([(FELL, "+", "+--")] * 3 + [(FELL, "+", "+")] * 3).conclusion.verdict == "no_change"


def test_many_flips_get_as_many_samples_as_their_threshold_needs():
    outcome = compare([(FELL, "+", "-")] * 300, budget=10**6)
    assert outcome.summary == ("regressed", ["broken"] * 300, 300 * 24)


def test_what_giving_up_saves_goes_to_cases_beyond_the_budget():
    outcome = compare([(FELL, "+", "+"), (ROSE, "+", "+"), (FELL, "+", "-")], budget=36)
    assert outcome.summary == ("regressed", ["flaky", "flaky", "broken"], 30)


def test_cases_beyond_the_budget_are_unconfirmed():
    outcome = compare([(FELL, "+", "-")] * 3, budget=40)
    assert outcome.summary == ("regressed", ["broken", "broken", "unconfirmed"], 36)


def test_drift_beyond_the_budget_still_fails_the_gate():
    outcome = compare([(FELL, "-", "-")] * 3, budget=6, stored=True)
    assert outcome.summary == ("incomplete", ["unconfirmed"] * 3, 9)


@pytest.mark.parametrize(
    "counts", [Counts(0, FAILED), Counts(0, FELL, PASS, Pair(Tally(passed=6), Tally(failed=6)))]
)
def test_sampling_that_was_cut_short_confirms_nothing(counts):
    assert Evidence([counts], budget=2000, stored=True).conclude().findings == {0: "unconfirmed"}


@pytest.mark.parametrize("begun", [3, 6, 9])
def test_resamples_made_before_the_recheck_still_count(begun):
    cases = [Case(FELL, "+", "++-", begun=begun)] * 6 + [Case(FAILED, "+", "-")]
    outcome = compare(cases, stored=True)
    assert outcome.conclusion.broadly_worse
    assert outcome.summary == ("regressed", ["flaky"] * 6 + ["broken"], 7 * 19 - 12 * begun)


def test_a_hundred_thousand_cases():
    scenario = Scenario("large", "regressed", changed=1, cases=100_000, stored=True)
    assert simulate(scenario, 1).named == 1


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 12), st.integers(0, 12), st.sampled_from([12, 15]))
def test_one_pair_gets_fishers_test(base, candidate, asked):
    table = [[base, asked - base], [candidate, 12 - candidate]]
    expected = [fisher_exact(table, alternative=side).pvalue for side in ("greater", "less")]
    pair = Pair(*(Tally(*row) for row in table))
    assert by_answer([pair]) == pytest.approx(expected, abs=1e-12)
    assert [fisher(pair), fisher(pair.swapped)] == pytest.approx(expected, abs=1e-12)


def test_equal_gaps_get_the_sign_test():
    assert by_case([FELL] * 4 + [ROSE, FAILED]) == pytest.approx((6 / 32, 31 / 32))


TALLIES = st.sampled_from([PASS, FAIL]) | st.builds(Tally, *[st.integers(0, most) for most in (3, 3, 1)])
FIRSTS = st.builds(Pair, TALLIES, TALLIES)
ANSWERS = st.text("+-!", min_size=1, max_size=4) | st.sampled_from("+-")
CASES = st.lists(
    st.builds(Case, FIRSTS, ANSWERS, ANSWERS, st.tuples(ANSWERS, ANSWERS), st.booleans(), st.just(0))
)


@settings(derandomize=True, deadline=None)
@given(CASES, st.integers(0, 200), st.booleans(), st.booleans())
def test_it_ends_within_the_budget_and_asks_both_sides_alike(cases, budget, stored, same_text):
    rounds = compare(cases, budget, stored, same_text).rounds
    resamples = [batch for batches in rounds for batch in batches if batch.kind != "recheck"]
    assert sum(batch.repeats * len(batch.cases) for batch in resamples) <= budget
    assert [batch[1:] for batch in resamples[::2]] == [batch[1:] for batch in resamples[1::2]]
    assert all(len(batches) <= 4 for batches in rounds)


@settings(derandomize=True, deadline=None)
@given(CASES)
def test_whatever_the_candidate_fails_is_asked_of_the_base_now(cases):
    rounds = compare(cases, stored=True).rounds
    failed = {number for number, case in enumerate(cases) if case.first.candidate.failed}
    assert not failed or (rounds[0][0][:2] == ("base", "recheck") and failed <= set(rounds[0][0].cases))
    assert len(rounds) <= 7


@settings(derandomize=True, deadline=None)
@given(CASES, st.booleans())
def test_sides_that_answer_alike_never_differ(cases, stored):
    alike = [case._replace(candidate=case.base, exact=case.exact[:1] * 2) for case in cases]
    conclusion = compare(alike, stored=stored).conclusion
    assert conclusion.verdict in ("no_change", "incomplete")
    assert not {"broken", "fixed"} & set(conclusion.findings.values())


@settings(derandomize=True, deadline=None)
@given(CASES, st.booleans())
def test_a_case_that_only_errs_is_never_settled(cases, stored):
    erring = [Case(Pair(PASS, ERROR), "!", "!"), Case(FELL, "!", "!", critical=True)]
    conclusion = compare(erring + cases, stored=stored).conclusion
    assert [conclusion.findings[0], conclusion.findings[1]] == ["unconfirmed"] * 2


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(FIRSTS, ANSWERS, ANSWERS)), st.integers(0, 200))
def test_swapping_the_sides_mirrors_the_findings(cases, budget):
    forward = compare(cases, budget)
    backward = compare([(first.swapped, b, a) for first, a, b in cases], budget)
    mirror = {"broken": "fixed", "fixed": "broken"}
    mirrored = {case: mirror.get(found, found) for case, found in forward.conclusion.findings.items()}
    assert backward.conclusion.findings == mirrored
    assert backward.conclusion.broadly_better == forward.conclusion.broadly_worse
    assert backward.calls == forward.calls


@pytest.mark.parametrize("scenario", [each for each in SCENARIOS if each.has_target], ids=lambda s: s.name)
def test_the_simulation_meets_its_target(scenario):
    trials = 5 if scenario.cases > 1000 else 20 if scenario.cases > 100 or scenario.changed > 50 else 50
    target = scenario.at_least or 0.05
    result = simulate(scenario, trials)
    assert meets_target(scenario, result, slack=2 * sqrt(target * (1 - target) / trials)), result
