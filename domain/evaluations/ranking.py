"""Which of several models pass less often than the best, when all answered the same cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import inf, sqrt
from operator import sub
from statistics import NormalDist
from typing import NamedTuple

from domain.base import replace
from domain.evaluations.model_comparisons import ModelComparison
from domain.verdicts.significance import sign_flips

ERROR_RATE = 0.05
# With more cases that differ, the exact test is slow and the normal curve is as good.
_EXACT_UP_TO = 1000

Leads = Mapping[int, int]
"""For each number of passes by which a rival leads in a case: how many cases."""


class Rank(NamedTuple):
    worse_than: int | None
    """The position of the best of the models that it is measurably worse than."""
    p_value: float
    """For "it is worse than another", corrected for the number of others."""
    lost: int
    won: int
    """The cases that it passed less often than the best did, and more often."""
    gap_at_most: float
    """How far its true pass rate may lie below that of the truly best, whichever that is."""


def ranked(comparison: ModelComparison, passes: Mapping[str, Sequence[int]]) -> ModelComparison:
    """`passes` has each case's passes, by the id of each evaluation that completed."""
    rows = [row for row in comparison.models if row.evaluation_id in passes]
    if len(rows) < 2:
        return comparison
    rows.sort(key=lambda row: (-row.passed, inf if row.cost is None else row.cost))
    judged, ranks = {}, rank([passes[row.evaluation_id] for row in rows], comparison.repeats)
    for row, found in zip(rows, ranks, strict=True):
        better = None if found.worse_than is None else rows[found.worse_than].title
        judged[row.evaluation_id] = replace(
            row,
            verdict="best" if row is rows[0] else "worse" if better else "not_worse",
            worse_than=better,
            p_value=found.p_value,
            lost=found.lost,
            won=found.won,
            gap_at_most=found.gap_at_most,
        )
    return replace(comparison, models=[judged.get(row.evaluation_id, row) for row in comparison.models])


def rank(passes: Sequence[Sequence[int]], repeats: int) -> list[Rank]:
    """`passes` has each case's passes for two or more models, of which the first is the best.

    The best was picked from these same answers, and may only have been lucky. So each model is tested against
    all its rivals, which share the error rate.
    """
    leads = [dict[int, Leads]() for _ in passes]
    for rival, model in combinations(range(len(passes)), 2):
        leads[model][rival] = found = Counter(map(sub, passes[rival], passes[model]))
        leads[rival][model] = {-lead: cases for lead, cases in found.items()}
    return [_rank(by_rival, repeats) for by_rival in leads]


def _rank(by_rival: Mapping[int, Leads], repeats: int) -> Rank:
    p_values = {rival: min(1.0, _p_value(leads) * len(by_rival)) for rival, leads in by_rival.items()}
    of_best, doubt = by_rival.get(0, {}), ERROR_RATE / len(by_rival)
    return Rank(
        worse_than=min((rival for rival, p in p_values.items() if p <= ERROR_RATE), default=None),
        p_value=min(p_values.values()),
        lost=sum(cases for lead, cases in of_best.items() if lead > 0),
        won=sum(cases for lead, cases in of_best.items() if lead < 0),
        gap_at_most=max(0.0, *(_lead_at_most(leads, repeats, doubt) for leads in by_rival.values())),
    )


def _p_value(leads: Leads) -> float:
    """The case is the unit. Two models differ both ways, so only the plain sum of the leads matters."""
    total = sum(lead * cases for lead, cases in leads.items())
    if total <= 0:
        return 1.0
    differing = {lead: cases for lead, cases in leads.items() if lead}
    if sum(differing.values()) <= _EXACT_UP_TO:
        return max(0.0, sign_flips(list(Counter(differing).elements())).worse)
    return NormalDist().cdf((1 - total) / sqrt(sum(lead**2 * cases for lead, cases in leads.items())))


def _lead_at_most(leads: Leads, repeats: int, doubt: float) -> float:
    """An upper confidence bound on the rival's lead in pass rate.

    One more case, which the rival wins outright, stands for those that the suite lacks. The bound is a
    quantile of the mean under random weights, by the beta distribution with that mean and variance. Where
    the rival only wins outright or ties, this is Clopper and Pearson's exact bound.
    """
    from scipy.special import betaincinv

    least = min(leads)
    if least == repeats:
        return 1.0
    size = sum(leads.values()) + 1
    scaled = [((lead - least) / (repeats - least), cases) for lead, cases in [*leads.items(), (repeats, 1)]]
    mean = sum(lead * cases for lead, cases in scaled) / size
    variance = sum((lead - mean) ** 2 * cases for lead, cases in scaled) / (size * (size + 1))
    weight = mean * (1 - mean) / variance - 1
    bound = float(betaincinv(mean * weight, (1 - mean) * weight, 1 - doubt))
    return (least + bound * (repeats - least)) / repeats
