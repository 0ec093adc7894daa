import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from domain.evaluations.intervals import interval


def interval_of(fractions):
    return interval(len(fractions), sum(fractions), sum(fraction**2 for fraction in fractions))


def test_nothing_graded_has_no_interval():
    assert interval(0, 0, 0) is None


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (1, 1), (0, 20), (20, 20), (7, 10), (99_999, 100_000)])
def test_without_repeats_it_is_wilsons_interval(passed, cases):
    expected = binomtest(passed, cases).proportion_ci(method="wilson")
    assert interval(cases, passed, passed) == pytest.approx(tuple(expected), abs=1e-9)


def test_repeats_narrow_it_when_the_noise_is_within_cases_but_never_to_a_point():
    low, high = interval_of([0.5] * 20)
    widest_low, widest_high = interval_of([0, 1] * 10)
    assert widest_low < low < 0.45
    assert 0.55 < high < widest_high


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 20), st.lists(st.floats(0, 1), min_size=1))
def test_it_holds_the_rate_and_stays_between_0_and_1(repeats, chances):
    fractions = [round(chance * repeats) / repeats for chance in chances]
    low, high = interval_of(fractions)
    assert 0 <= low <= sum(fractions) / len(fractions) <= high <= 1
    assert low < high


@pytest.mark.parametrize("cases", [10, 100])
@pytest.mark.parametrize("repeats", [1, 5])
def test_it_covers_the_true_rate(cases, repeats):
    dice, chances = random.Random(1), [1] * 7 + [0, 0.4, 0.8]
    covered = 0
    for _ in range(1000):
        suite = dice.choices(chances, k=cases)
        low, high = interval_of([sum(dice.random() < p for _ in range(repeats)) / repeats for p in suite])
        covered += low <= sum(chances) / len(chances) <= high
    assert 900 <= covered < 1000
