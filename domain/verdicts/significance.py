"""Exact tests of whether two sides' answers differ by more than chance."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import asin, comb, sqrt
from typing import NamedTuple


class Tally(NamedTuple):
    """One side's answers to one case."""

    passed: int = 0
    failed: int = 0
    errors: int = 0

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def asked(self) -> int:
        return self.graded + self.errors


def summed(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class Pair(NamedTuple):
    base: Tally = Tally()
    candidate: Tally = Tally()

    @property
    def fall(self) -> float:
        """How much less often the candidate passed; 0 if a side has nothing graded."""
        base, candidate = self
        difference = base.passed * candidate.graded - candidate.passed * base.graded
        return difference and difference / (base.graded * candidate.graded)

    @property
    def has_errors(self) -> bool:
        return bool(self.base.errors or self.candidate.errors)

    @property
    def asked(self) -> int:
        """How often both sides were asked."""
        return min(self.base.asked, self.candidate.asked)

    @property
    def calls(self) -> int:
        return self.base.asked + self.candidate.asked

    @property
    def swapped(self) -> "Pair":
        return Pair(self.candidate, self.base)


class Tails(NamedTuple):
    """The p-values for "the candidate is worse" and for "it is better"."""

    worse: float
    better: float


def fisher(pair: Pair) -> float:
    """The p-value for "the candidate is worse" in one case."""
    base, candidate = pair
    passes = base.passed + candidate.passed
    ways = sum(
        comb(base.graded, share) * comb(candidate.graded, passes - share)
        for share in range(base.passed, passes + 1)
    )
    return ways / comb(base.graded + candidate.graded, passes)


def binomial(hits: int, tries: int, chance: float) -> float:
    """The chance of at least this many hits."""
    # Imported late, as numpy is: 40 MB that a process which never compares does not need.
    from scipy.special import bdtrc

    return float(bdtrc(hits - 1, tries, chance))


def by_answer(pairs: Iterable[Pair]) -> Tails:
    """Tests the summed gaps. If the sides are alike, each case's passes fall to either at random."""
    strata, seen = Counter[tuple[int, int, int]](), 0
    for pair, times in Counter(pairs).items():
        base, candidate = pair
        strata[base.graded, candidate.graded, base.passed + candidate.passed] += times
        seen += _score(pair) * times
    return _tails([(_deals(*stratum), times) for stratum, times in strata.items()], seen)


def by_case(pairs: Iterable[Pair]) -> Tails:
    """Tests the summed gaps, and assumes less: each may be real, but as likely to favour either side."""
    return sign_flips([_score(pair) for pair in pairs])


def sign_flips(scores: Sequence[int]) -> Tails:
    """Tests the sum of scores that are each as likely to have either sign."""
    sizes = Counter(abs(score) for score in scores)
    return _tails([({size: 1, -size: 1}, times) for size, times in sizes.items()], sum(scores))


@cache
def _score(pair: Pair) -> int:
    """The gap on the arcsine scale, where a fall from "always" counts for more than one among coin tosses.

    It is weighted by the number of samples, and whole so that sums can be counted exactly.
    """
    base, candidate = pair
    if not pair.fall:
        return 0
    gap = asin(sqrt(base.passed / base.graded)) - asin(sqrt(candidate.passed / candidate.graded))
    return round(gap * 4 * base.graded * candidate.graded / (base.graded + candidate.graded))


@cache
def _deals(base: int, candidate: int, passes: int) -> Mapping[int, int]:
    """In how many ways each score comes of dealing the passes to sides with this many answers."""
    ways = Counter[int]()
    for share in range(max(0, passes - candidate), min(base, passes) + 1):
        rest = passes - share
        dealt = Pair(Tally(share, base - share), Tally(rest, candidate - rest))
        ways[_score(dealt)] += comb(base, share) * comb(candidate, rest)
    return ways


def _tails(terms: list[tuple[Mapping[int, int], int]], seen: int) -> Tails:
    """Where `seen` lies in a sum of independent terms, each given as its scores' weights and a count."""
    import numpy

    reach = sum(max(map(abs, weights)) * times for weights, times in terms)
    size = 2 << reach.bit_length()
    # The distribution of the sum is a convolution: a product of Fourier transforms.
    transform = numpy.ones(size // 2 + 1, complex)
    for weights, times in terms:
        ways = numpy.zeros(size)
        ways[list(weights)] = list(weights.values())
        transform *= numpy.fft.rfft(ways / ways.sum()) ** times
    chances = numpy.roll(numpy.fft.irfft(transform, size), reach)
    return Tails(float(chances[reach + seen :].sum()), float(chances[: reach + seen + 1].sum()))
