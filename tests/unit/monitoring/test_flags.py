import pytest

from benchmarks import production
from domain.monitoring.flags import Group, rises


@pytest.mark.parametrize("order", production.ORDERS)
def test_equal_versions_are_seldom_flagged_and_a_rise_is_found(order):
    def flagged(crowd, later):
        return production.flagged_share(crowd, order, (0.1, later), production.RATED_RUNS, trials=20)

    assert flagged(production.another_loud_few, 0.1) <= production.FALSE_ALARMS
    assert flagged(production.strangers, 0.15) >= production.POWER


def test_a_young_version_is_not_flagged_for_having_met_the_busiest_users_first():
    share = production.flagged_share(production.a_grumpy_hundred, "in turn", (0.1, 0.1), 2_000, trials=10)
    assert share <= production.FALSE_ALARMS


def test_a_young_version_is_not_flagged_where_long_sessions_go_better():
    def sessions(count):
        return {"feedback": [Group(count, count * 0.3, count), Group(count, 0, count * 10)]}

    assert list(rises({1: sessions(5_000), 2: sessions(250)})) == []


def pairs(measure, *tallies):
    by_version = {number: {measure: [Group(*each, runs=each[0])]} for number, each in enumerate(tallies, 1)}
    return [(rise.against, rise.version) for rise in rises(by_version)]


def test_a_version_that_few_have_used_is_skipped_and_a_better_one_is_not_flagged():
    assert pairs("feedback", (500, 50), (3, 3), (500, 150), (500, 20)) == [(1, 3)]


def test_one_rare_error_is_no_evidence_and_the_extremes_are_handled():
    assert pairs("errors", (10_000, 1), (30, 1)) == []
    assert pairs("errors", (100, -1e-13), (100, 1e-13), (100, 100 + 1e-13), (100, 100)) == [(2, 3)]
