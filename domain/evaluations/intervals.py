"""A pass rate, and how far it can be trusted."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def pass_rate(passed: int, failed: int) -> float | None:
    """Of the samples that could be graded: an error counts for neither side."""
    return passed / (passed + failed) if passed or failed else None


def interval(cases: int, total: float, total_of_squares: float) -> tuple[float, float] | None:
    """The 95% interval of a pass rate, from the sum and the sum of squares of the cases' pass fractions.

    It is Wilson's interval, with the case as the unit: asking the same case again says nothing about
    other cases. Repeats narrow it only as far as they show that cases differ less than pass-or-fail
    results would.
    """
    if not cases:
        return None
    rate = total / cases
    spread = total_of_squares - total * rate
    widest_spread = total * (1 - rate)
    # The 1 on both sides keeps a few cases that happen to agree from looking like certainty.
    size = cases * (widest_spread + 1) / (spread + 1)

    centre = rate + _Z**2 / (2 * size)
    reach = _Z * sqrt(rate * (1 - rate) / size + (_Z / (2 * size)) ** 2)
    scale = 1 + _Z**2 / size
    low, high = (centre - reach) / scale, (centre + reach) / scale
    # Rounding must not push an end past the rate or out of 0 to 1.
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def interval_of(counts: Sequence[tuple[int, int, int]]) -> tuple[float, float] | None:
    """`counts` are passes, tries, and the number of cases that had them."""
    moments = [sum(cases * (passes / tries) ** power for passes, tries, cases in counts) for power in (1, 2)]
    return interval(sum(cases for _, _, cases in counts), *moments)


def pass_k(counts: Sequence[tuple[int, int, int]]) -> list[float]:
    """For each k, the chance that k tries of a case all pass, over the cases that have k graded tries."""
    chances = []
    for k in range(1, max((tries for _, tries, _ in counts), default=0) + 1):
        enough = [each for each in counts if each[1] >= k]
        passing = sum(cases * comb(passes, k) / comb(tries, k) for passes, tries, cases in enough)
        chances.append(passing / sum(cases for _, _, cases in enough))
    return chances
