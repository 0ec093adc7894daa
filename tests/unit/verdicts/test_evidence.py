import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from benchmarks.verdicts import SCENARIOS, meets_target, simulate
from domain.verdicts.comparisons import ROUND
from domain.verdicts.evidence import Counts, Evidence, Pair, Tally, _tails

PASS, FAIL, ERROR = Tally(passed=1), Tally(failed=1), Tally(errors=1)
FELL, ROSE = Pair(PASS, FAIL), Pair(FAIL, PASS)
TALLIES = st.builds(Tally, st.integers(0, 3), st.integers(0, 3), st.integers(0, 1))


def compare(cases, budget=2000, contemporary=True):
    """A case is its first pair and each side's answers, which repeat: + passes, - fails, ! errs."""

    def tally(answers, asked):
        return Tally(*map((answers * asked)[:asked].count, "+-!"))

    asked = [0] * len(cases)
    while True:
        counts = [
            Counts(case, first, Pair(tally(base, asked[case]), tally(candidate, asked[case])))
            for case, (first, base, candidate) in enumerate(cases)
        ]
        evidence = Evidence(counts, budget=budget, contemporary=contemporary)
        if not (chosen := evidence.next_round()):
            return evidence.conclude(), 2 * sum(asked)
        for case in chosen:
            asked[case] += ROUND


@pytest.mark.parametrize(
    ("cases", "verdict", "findings", "calls"),
    [
        ([(Pair(PASS, PASS), "+", "-")], "no_change", [], 0),
        ([(FELL, "+", "-")], "regressed", ["broken"], 18),
        ([(ROSE, "-", "+")], "improved", ["fixed"], 18),
        ([(FELL, "+", "-"), (ROSE, "-", "+")], "mixed", ["broken", "fixed"], 36),
        ([(FELL, "+-", "-+")], "no_change", ["flaky"], 6),
        ([(Pair(PASS, ERROR), "+", "+")], "incomplete", ["unconfirmed"], 0),
        ([(FELL, "+", "!")], "incomplete", ["unconfirmed"], 6),
        ([(FELL, "+", "----!")], "regressed", ["broken"], 18),
        ([(ROSE, "-", "+"), (Pair(ERROR, PASS), "+", "+")], "incomplete", ["fixed", "unconfirmed"], 18),
        ([(FELL, "+", "-"), (Pair(ERROR, PASS), "+", "+")], "regressed", ["broken", "unconfirmed"], 18),
    ],
)
def test_verdicts(cases, verdict, findings, calls):
    conclusion, made = compare(cases)
    assert (conclusion.verdict, list(conclusion.findings.values()), made) == (verdict, findings, calls)


def test_a_broad_mild_fall_is_a_regression_though_no_case_is_broken():
    conclusion, _ = compare([(FELL, "+", "++-")] * 6)
    assert (conclusion.verdict, conclusion.broadly_worse) == ("regressed", True)
    assert set(conclusion.findings.values()) == {"flaky"}


@pytest.mark.parametrize(("contemporary", "calls"), [(True, 30 * 18), (False, 30 * 6)])
def test_a_fall_that_both_sides_share_by_now_is_drift(contemporary, calls):
    conclusion, made = compare([(FELL, "-", "-")] * 30, contemporary=contemporary)
    assert (conclusion.verdict, made) == ("no_change", calls)


def test_thousands_of_flips_get_as_many_samples_as_their_threshold_needs():
    conclusion, calls = compare([(FELL, "+", "-")] * 1300, budget=10**6)
    assert (set(conclusion.findings.values()), calls) == ({"broken"}, 1300 * 24)


def test_what_giving_up_saves_goes_to_cases_beyond_the_budget():
    conclusion, calls = compare([(FELL, "+", "+"), (ROSE, "+", "+"), (FELL, "+", "-")], budget=36)
    assert (conclusion.findings[2], calls) == ("broken", 30)


def test_cases_beyond_the_budget_are_unconfirmed():
    conclusion, calls = compare([(FELL, "+", "-")] * 3, budget=40)
    assert (list(conclusion.findings.values()), calls) == (["broken", "broken", "unconfirmed"], 36)


def test_sampling_that_was_cut_short_confirms_nothing():
    cases = [Counts(case, FELL, Pair(Tally(passed=6), Tally(failed=6))) for case in range(3)]
    assert Evidence(cases, budget=2000, contemporary=True).conclude().verdict == "incomplete"


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 12), st.integers(0, 12), st.sampled_from([12, 15]))
def test_one_pair_gets_fishers_test(base, candidate, asked):
    table = [[base, asked - base], [candidate, 12 - candidate]]
    expected = [fisher_exact(table, alternative=side).pvalue for side in ("greater", "less")]
    assert _tails([Pair(*(Tally(*row) for row in table))], []) == pytest.approx(expected, abs=1e-12)


def test_single_first_samples_get_the_sign_test():
    assert _tails([], [FELL] * 4 + [ROSE]) == pytest.approx((6 / 32, 31 / 32))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.builds(Pair, TALLIES, TALLIES), *[st.text("++--!", min_size=1, max_size=4)] * 2)),
    st.integers(0, 200),
)
def test_swapping_the_sides_mirrors_the_findings_and_the_budget_holds(cases, budget):
    forward, calls = compare(cases, budget)
    backward, same_calls = compare([(Pair(*first[::-1]), b, a) for first, a, b in cases], budget)
    mirror = {"broken": "fixed", "fixed": "broken"}
    assert backward.findings == {case: mirror.get(found, found) for case, found in forward.findings.items()}
    assert backward.broadly_better == forward.broadly_worse
    assert calls == same_calls <= budget


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_simulation_meets_its_target(scenario):
    result = simulate(scenario, 20 if scenario.cases > 100 or scenario.changed > 50 else 200)
    assert meets_target(scenario, result), result
