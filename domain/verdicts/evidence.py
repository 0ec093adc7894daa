"""Did a change break something, or is it noise? docs/verdicts.md explains the method.

Everything follows from counts alone, so a comparison keeps no state between rounds.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from math import asin, comb, sqrt
from typing import NamedTuple

from domain.verdicts.comparisons import ROUND, Finding, Verdict

_CASE_LEVEL = 0.025
_BROAD_LEVEL = 0.02
_FRESH_LEVEL = 0.04
_FEWEST_SAMPLES = 9
_HOPELESS = 0.2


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


class Counts(NamedTuple):
    """A case in the two evaluations that are compared, and in the resamples so far."""

    case: int
    first: Pair
    fresh: Pair = Pair()

    @property
    def direction(self) -> int:
        return 1 if self.first.fall > 0 else -1

    @property
    def resampled(self) -> int:
        return min(self.fresh.base.asked, self.fresh.candidate.asked)

    @property
    def calls(self) -> int:
        return self.fresh.base.asked + self.fresh.candidate.asked


class Conclusion(NamedTuple):
    verdict: Verdict
    findings: dict[int, Finding]
    broadly_worse: bool
    broadly_better: bool


def default_budget(cases: int) -> int:
    return max(2_000, 5 * cases)


class Evidence:
    """What is known so far. Cases that neither flipped nor had an error may be left out."""

    def __init__(self, cases: Iterable[Counts], *, budget: int, contemporary: bool) -> None:
        """`contemporary`: the two evaluations ran so close in time that no drift can lie between them."""
        # Which cases a short budget reaches must not depend on which way they flipped.
        self._cases = sorted(cases)
        self._flipped = [each for each in self._cases if each.first.fall]
        self._flips = Counter(each.direction for each in self._flipped)
        self._samples = _samples_needed(max(self._flips.values(), default=1))
        self._budget = budget
        # The broad test covers the cases that the budget was sure to see through from the start.
        self._pool = self._flipped[: budget // (2 * self._samples)]
        self._pool_is_alive = bool(self._pool) and len({each.resampled for each in self._pool}) == 1
        self._worse, self._better = 1.0, 1.0
        if self._pool_is_alive and self._pool[0].resampled:
            self._worse, self._better = _tails(
                [each.fresh for each in self._pool], [each.first for each in self._pool if contemporary]
            )
            self._pool_is_alive = min(self._worse, self._better) <= _HOPELESS

    def next_round(self) -> list[int]:
        """The cases to ask ROUND more times on each side; none when it is time to conclude."""
        wanted = self._wanted()
        left = self._budget - sum(each.calls for each in self._flipped)
        chosen = []
        # Begun cases come first, and a case is begun only if the budget can finish it.
        for each in sorted(wanted, key=lambda each: not each.resampled):
            if (cost := 2 * (self._samples - each.resampled)) <= left:
                left -= cost
                chosen.append(each.case)
        return chosen

    def conclude(self) -> Conclusion:
        findings: dict[int, Finding] = {each.case: "flaky" for each in self._flipped}
        with_errors = [each for each in self._cases if each.first.has_errors or each.fresh.has_errors]
        findings |= {each.case: "unconfirmed" for each in with_errors + self._wanted()}
        for each in self._flipped:
            if self._is_confirmed(each):
                findings[each.case] = "broken" if each.direction > 0 else "fixed"

        worse, better = self._broad_changes()
        found = set(findings.values())
        verdict: Verdict
        if worse or "broken" in found:
            verdict = "mixed" if better or "fixed" in found else "regressed"
        elif "unconfirmed" in found:
            verdict = "incomplete"
        else:
            verdict = "improved" if better or "fixed" in found else "no_change"
        return Conclusion(verdict, findings, worse, better)

    def _wanted(self) -> list[Counts]:
        pooled = len(self._pool) if self._pool_is_alive else 0
        return [
            each
            for position, each in enumerate(self._flipped)
            if each.resampled < self._samples
            and (position < pooled or not each.resampled or each.fresh.fall * each.direction >= 2 / 3)
        ]

    def _broad_changes(self) -> tuple[bool, bool]:
        # Testing before the last round too would be a second chance of a false alarm.
        if not self._pool_is_alive or self._pool[0].resampled < self._samples:
            return False, False
        # A provider can also drift within minutes, so first samples may support a finding but not carry it.
        fresh_worse, fresh_better = _tails([each.fresh for each in self._pool], [])
        return (
            self._worse <= _BROAD_LEVEL and fresh_worse <= _FRESH_LEVEL,
            self._better <= _BROAD_LEVEL and fresh_better <= _FRESH_LEVEL,
        )

    def _is_confirmed(self, each: Counts) -> bool:
        if each.resampled < self._samples:
            return False
        worse, better = _fisher(each.fresh)
        return (worse if each.direction > 0 else better) <= _CASE_LEVEL / self._flips[each.direction]


def _samples_needed(tests: int) -> int:
    """Enough that a case which always passed and now always fails stands out among this many."""
    return next(n for n in count(_FEWEST_SAMPLES, ROUND) if comb(2 * n, n) * _CASE_LEVEL >= tests)


@cache
def _fisher(pair: Pair) -> tuple[float, float]:
    return _tails([pair], [])


def _score(base_passed: int, base: int, candidate_passed: int, candidate: int) -> int:
    """The gap on the arcsine scale, where a fall from "always" counts for more than one among coin tosses.

    It is weighted by the number of samples, and whole so that sums can be counted exactly.
    """
    gap = asin(sqrt(base_passed / base)) - asin(sqrt(candidate_passed / candidate))
    return round(gap * 4 * base * candidate / (base + candidate))


def _tails(fresh: Sequence[Pair], flipped: Sequence[Pair]) -> tuple[float, float]:
    """Exact p-values for "the candidate is worse" and "it is better", with each pair as a stratum.

    If the sides are alike, a pair's passes fall to either at random. For one fresh pair this is
    Fisher's test.
    """
    # Imported late: 40 MB that a process which never compares does not need.
    import numpy
    from scipy.special import binom

    strata, seen = Counter[tuple[int, int, int, bool]](), 0
    for pairs, must_differ in ((fresh, False), (flipped, True)):
        for left, right in pairs:
            if left.graded and right.graded:
                strata[left.graded, right.graded, left.passed + right.passed, must_differ] += 1
                seen += _score(left.passed, left.graded, right.passed, right.graded)
    reach = sum(_score(base, base, 0, candidate) * times for (base, candidate, *_), times in strata.items())
    size = 2 << reach.bit_length()

    # The distribution of the summed scores is a convolution: a product of Fourier transforms.
    transform = numpy.ones(size // 2 + 1, complex)
    for (base, candidate, passes, must_differ), times in strata.items():
        ways = numpy.zeros(size)
        for share in range(max(0, passes - candidate), min(base, passes) + 1):
            rest = passes - share
            # First samples are here because their sides differ, so a tie could not have been seen.
            if not (must_differ and share * candidate == rest * base):
                ways[_score(share, base, rest, candidate)] += binom(base, share) * binom(candidate, rest)
        transform *= numpy.fft.rfft(ways / ways.sum()) ** times
    chances = numpy.roll(numpy.fft.irfft(transform, size), reach)
    return float(chances[reach + seen :].sum()), float(chances[: reach + seen + 1].sum())
