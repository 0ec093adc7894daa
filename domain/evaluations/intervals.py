"""How far a pass rate can be trusted."""

from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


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
