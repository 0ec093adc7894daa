import pytest

from benchmarks import production
from domain.monitoring.flags import Tally, rises


@pytest.mark.parametrize("order", production.ORDERS)
def test_equal_versions_are_seldom_flagged_and_a_rise_is_found(order):
    def flagged(crowd, later):
        return production.flagged_share(crowd, order, (0.1, later), production.RATED_RUNS, trials=20)

    assert flagged(production.another_loud_few, 0.1) <= production.FALSE_ALARMS
    assert flagged(production.strangers, 0.15) >= production.POWER


def pairs(measure, *tallies):
    by_version = {number: {measure: Tally(*each)} for number, each in enumerate(tallies, 1)}
    return [(rise.against, rise.version) for rise in rises(by_version)]


def test_a_version_that_few_have_used_is_skipped_and_a_better_one_is_not_flagged():
    assert pairs("feedback", (500, 50), (3, 3), (500, 150), (500, 20)) == [(1, 3)]


def test_one_rare_error_is_no_evidence_and_the_extremes_are_handled():
    assert pairs("errors", (10_000, 1), (30, 1)) == []
    assert pairs("errors", (100, -1e-13), (100, 1e-13), (100, 100 + 1e-13), (100, 100)) == [(2, 3)]
