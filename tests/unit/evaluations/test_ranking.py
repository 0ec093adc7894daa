import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.models import Scenario, simulate
from domain.evaluations.model_comparisons import ModelComparison, ModelRow, NewModelComparison
from domain.evaluations.ranking import rank, ranked
from domain.evaluations.usage import cost_text


def failing(cases, *ranges):
    return [int(not any(n in each for each in ranges)) for n in range(cases)]


def compared(**models):
    """Each model is its cost and its passes, or None for those if it did not complete."""
    rows = [
        ModelRow(title=name, evaluation_id=name, cost=cost, passed=sum(passes or [999]))
        for name, (cost, passes) in models.items()
    ]
    ids = dict.fromkeys(["id", "workflow_id", "author", "org_unit_id", "agent_id", "suite_revision"], "x")
    record = ModelComparison(
        **ids, status="completed", agent_version=1, cases=0, skipped_checks=0, models=rows
    )
    return ranked(record, {name: passes for name, (_, passes) in models.items() if passes})


def test_cases_that_differ_both_ways_cancel_out():
    _, other = rank([failing(100, range(20)), failing(100, range(20, 42))], 1)
    assert (other.worse_than, other.lost, other.won) == (None, 22, 20)


def test_only_the_pass_rate_counts_and_not_how_steady_a_model_is():
    # Equal rates, 75%. A scale that stresses a fall from "always" would tell them apart.
    steady, unsteady = [4, 4, 4, 0] * 100, [3] * 400
    assert [each.p_value for each in rank([steady, unsteady], 4)] == [1, 1]


def test_more_rivals_need_more_evidence():
    best, other = failing(50), failing(50, range(5))
    assert rank([best, other], 1)[1][:2] == (0, pytest.approx(1 / 32))
    assert rank([best, best, other], 1)[2][:2] == (None, pytest.approx(2 / 32))


def test_repeats_of_one_case_are_one_piece_of_evidence():
    assert rank([[20] * 10, [0] + [20] * 9], 20)[1].p_value == pytest.approx(0.5)


def test_the_normal_curve_takes_over_smoothly():
    _, other = rank([failing(2000, range(500)), failing(2000, range(500, 1060))], 1)
    assert other.p_value == pytest.approx(binomtest(560, 1060, alternative="greater").pvalue, rel=0.01)


@pytest.mark.parametrize("lost", [0, 3, 19, 20])
def test_the_gap_is_the_exact_binomial_bound_where_that_applies(lost):
    exact = binomtest(lost, 20, alternative="less").proportion_ci().high
    assert rank([failing(20), failing(20, range(lost))], 1)[1].gap_at_most == pytest.approx(exact)


@settings(max_examples=50)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=30))
def test_the_best_is_never_worse_and_no_gap_is_below_what_was_seen(cases):
    passes = sorted(zip(*cases, strict=True), key=sum, reverse=True)
    ranks = rank(passes, 3)
    assert ranks[0].worse_than is None
    for own, found in zip(passes, ranks, strict=True):
        assert (sum(passes[0]) - sum(own)) / (3 * len(cases)) - 1e-9 <= found.gap_at_most <= 1


def test_error_rates_hold_in_simulation():
    assert simulate(Scenario((0.8,) * 3, 100), 300).cheapest_worse <= 0.05
    assert simulate(Scenario((0.8, 0.8, 0.7), 100), 300).gap_too_small <= 0.05
    assert simulate(Scenario((0.8, 0.8, 0.7), 400), 100).cheapest_worse >= 0.9


def test_a_model_that_is_worse_than_the_runner_up_is_not_named():
    found = compared(
        best=(3, failing(100, range(80, 100))),
        second=(2, failing(100, range(21))),
        cheap=(1, failing(100, range(28))),
    )
    assert (found.models[2].worse_than, found.recommended) == ("second", "second")


def test_an_unknown_price_is_not_free_and_a_price_of_zero_is():
    same = failing(30)
    found = compared(unknown=(None, same), paid=(1, same))
    assert found.recommended == "paid"
    assert "unknown price: unknown." in found.explanation
    assert compared(paid=(1, same), free=(0, same)).recommended == "free"
    found = compared(unknown=(None, same), bad=(1, failing(30, range(20))))
    assert (found.best, found.recommended, found.missable_gap) == ("unknown", None, None)


def test_a_model_that_did_not_complete_is_neither_best_nor_named():
    found = compared(broken=(0, None), dear=(2, failing(9)), cheap=(1, failing(9)))
    assert (found.best, found.recommended, found.models[0].verdict) == ("cheap", "cheap", None)
    assert compared(broken=(0, None), alone=(1, failing(9))).recommended is None


def test_a_models_name_may_hold_any_punctuation():
    names = ["org/model:8b", "@cf/meta/llama", "vertex=claude@2024", "local=", "a=b=c"]
    assert [(each.provider, each.model) for each in NewModelComparison(models=names).models] == [
        (None, "org/model:8b"),
        (None, "@cf/meta/llama"),
        ("vertex", "claude@2024"),
        ("local", None),
        ("a", "b=c"),
    ]


def test_a_small_cost_does_not_read_as_none():
    costs = [None, 0, 0.0000123456, 0.2, 1234.567]
    assert list(map(cost_text, costs)) == ["unknown", "0", "0.0000123", "0.2", "1234.57"]
