"""Did a change break something, or is it noise? docs/verdicts.md explains the method.

Everything follows from counts alone, so a comparison keeps no state between rounds.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import count
from math import comb
from typing import Literal, NamedTuple

from domain.verdicts.comparisons import ROUND, SIDES, Finding, SideName, Verdict
from domain.verdicts.significance import Pair, Tails, Tally, binomial, by_answer, by_case, fisher

# The chances of a false alarm add up to 5%: the case level is spent twice, on varied and on exact text.
_CASE_LEVEL = 0.005
_BROAD_LEVEL = 0.03
_DRIFT_LEVEL = 0.01

# Two harmless wordings can really differ in a case, so a partial gap, or one in a few cases, is not enough.
_CLEAR_GAP = 0.75
_SPREAD_LEVEL = 0.1

_SAMPLES = 9
_HOPELESS = 0.3
_DRIFT_LOOKS = (ROUND, 3 * ROUND)

Kind = Literal["recheck", "varied", "exact"]
"""The field of `Counts` that answers go to. Only `varied` ones are asked with an inert line."""


class BroadLevels(NamedTuple):
    """The greatest p-values at which the two tests find a broad change, each way."""

    answers: Tails
    cases: Tails


_FOR_A_GATE = BroadLevels(Tails(_BROAD_LEVEL, _BROAD_LEVEL), Tails(_SPREAD_LEVEL, _SPREAD_LEVEL))


class Counts(NamedTuple):
    """A case in the two evaluations that are compared, and in the rounds so far."""

    case: int
    first: Pair
    recheck: Tally = Tally()
    """The base's answers now, which take the place of stored ones."""
    varied: Pair = Pair()
    exact: Pair = Pair()
    critical: bool = False

    @property
    def now(self) -> Pair:
        return Pair(self.recheck, self.first.candidate) if self.recheck.asked else self.first

    def since(self, known: Tally | None, *, is_stored: bool) -> "Counts":
        """With the base's track record as its first answers. Ones that are not stored are a recheck of it."""
        first = self.first._replace(base=known or self.first.base)
        return self._replace(first=first, recheck=self.recheck if is_stored else self.first.base)

    @property
    def has_errors(self) -> bool:
        return self.now.has_errors or self.varied.has_errors or self.exact.has_errors


class Batch(NamedTuple):
    """One evaluation of a round."""

    side: SideName
    kind: Kind
    repeats: int
    cases: list[int]


class Conclusion(NamedTuple):
    verdict: Verdict
    findings: dict[int, Finding]
    broadly_worse: bool
    broadly_better: bool


class _Want(NamedTuple):
    """A case that needs more answers from both sides."""

    case: int
    kind: Kind
    has: int
    needs: int


def default_budget(cases: int) -> int:
    return max(2_000, 5 * cases)


class Evidence:
    """What is known so far. Cases that passed every time in both first evaluations may be left out."""

    def __init__(
        self,
        cases: Iterable[Counts],
        *,
        budget: int,
        stored: bool,
        same_text: bool = False,
        broad: BroadLevels | None = _FOR_A_GATE,
    ) -> None:
        """The candidate's first evaluation is always recent.

        `stored`: the base's was not made side by side with it.
        `same_text`: the sides are one and the same, so there is only drift to find.
        `broad`: None if cases are only tested one by one.
        """
        # Which cases a short budget reaches must not depend on their results.
        self._cases = sorted(cases)
        self._budget, self._stored, self._same_text = budget, stored, same_text
        flipped = [] if same_text else [each for each in self._cases if each.now.fall]
        fell = [each for each in flipped if each.now.fall > 0]
        critical = [each for each in fell if each.critical]
        self._fell = _OneByOne("varied", {each.case: each.varied for each in fell})
        self._rose = _OneByOne(
            "varied", {each.case: each.varied.swapped for each in flipped if each.now.fall < 0}
        )
        self._critical = _OneByOne("exact", {each.case: each.exact for each in critical})
        # The broad test uses only as many cases as the budget can resample in full.
        sure = max(0, budget - 2 * self._critical.samples * len(critical))
        samples = max(self._fell.samples, self._rose.samples)
        self._broad = _Together(flipped[: sure // (2 * samples)] if broad else [], broad or _FOR_A_GATE)
        self._drift = _Drift(self._cases if stored else [])

    def next_round(self) -> list[Batch]:
        """The evaluations to run side by side: at most four, and none when it is time to conclude."""
        if self._to_recheck:
            repeats = max(each.first.candidate.asked for each in self._to_recheck)
            return [Batch("base", "recheck", repeats, [each.case for each in self._to_recheck])]
        left = self._budget - sum(each.varied.calls + each.exact.calls for each in self._cases)
        chosen: dict[Kind, list[int]] = {"varied": [], "exact": []}
        # Begun cases come first, and a case is begun only if the budget can finish it.
        for want in sorted(self._wants, key=lambda want: not want.has):
            if (cost := 2 * max(ROUND, want.needs - want.has)) <= left:
                left -= cost
                chosen[want.kind].append(want.case)
        return [
            Batch(side, kind, ROUND, sorted(cases))
            for kind, cases in chosen.items()
            for side in SIDES
            if cases
        ]

    def conclude(self) -> Conclusion:
        # Later lists overrule earlier ones.
        lists: dict[Finding, list[int]] = {
            "flaky": [
                each.case
                for each in self._cases
                if each.now.fall or (each.first.fall and each.first.candidate.failed)
            ],
            "unconfirmed": [
                *(each.case for each in self._cases if each.has_errors),
                *(each.case for each in self._to_recheck),
                *(want.case for want in self._wants),
            ],
            "drifted": self._drift.confirmed(),
            "fixed": self._rose.confirmed(),
            "broken": self._fell.confirmed() + self._critical.confirmed(),
        }
        findings = {case: finding for finding, cases in lists.items() for case in cases}
        worse, better = self._broad.changes()
        found = set(findings.values())
        verdict: Verdict
        if worse or "broken" in found:
            verdict = "mixed" if better or "fixed" in found else "regressed"
        elif found & {"unconfirmed", "drifted"}:
            verdict = "incomplete"
        else:
            verdict = "improved" if better or "fixed" in found else "no_change"
        return Conclusion(verdict, dict(sorted(findings.items())), worse, better)

    @cached_property
    def _to_recheck(self) -> list[Counts]:
        if not self._stored:
            return []
        graded = [each for each in self._cases if each.first.candidate.graded]
        if self._same_text:
            doubted = [
                each
                for each in graded
                if each.first.fall > 0 or each.first.base.errors or not each.first.base.asked
            ]
        else:
            # After a baseline from a bad day most cases rise, and resampling them would use up the budget.
            rose = sum(each.first.fall < 0 for each in graded)
            many_rose = 2 * _SAMPLES * rose > self._budget / 4
            doubted = [
                each
                for each in graded
                if each.first.candidate.failed
                or each.first.base.errors
                or (many_rose and each.first.fall < 0)
            ]
        return [each for each in doubted if not each.recheck.asked]

    @cached_property
    def _wants(self) -> list[_Want]:
        """In the order in which the budget goes to them."""
        varied = self._broad.wants() + self._fell.wants() + self._rose.wants()
        # Of two wants for one case, the greater is kept.
        greatest = {want.case: want for want in sorted(varied)}
        return [*self._critical.wants(), *greatest.values(), *self._drift.wants()]


class _OneByOne:
    """Cases that are each tested for a clear fall."""

    def __init__(self, kind: Kind, pairs: dict[int, Pair]) -> None:
        self._kind, self._pairs = kind, pairs
        self._level = _CASE_LEVEL / max(1, len(pairs))
        # Enough that a case which always passed and now always fails stands out among this many.
        self.samples = next(n for n in count(_SAMPLES, ROUND) if 1 / comb(2 * n, n) <= self._level)

    def wants(self) -> list[_Want]:
        return [_Want(case, self._kind, has, self.samples) for case, has in self._left if has < self.samples]

    def confirmed(self) -> list[int]:
        return [case for case, has in self._left if has >= self.samples]

    @cached_property
    def _left(self) -> list[tuple[int, int]]:
        can_fall = cache(self._can_fall)
        return [(case, pair.asked) for case, pair in self._pairs.items() if can_fall(pair)]

    def _can_fall(self, pair: Pair) -> bool:
        """Whether the fall is confirmed if all the answers still to come agree with it."""
        if pair.asked and pair.fall <= 0:
            return False
        (base, candidate), more = pair, max(0, self.samples - pair.asked)
        best = Pair(Tally(base.passed + more, base.failed), Tally(candidate.passed, candidate.failed + more))
        return best.fall >= _CLEAR_GAP and fisher(best) <= self._level


class _Together:
    """Cases that are tested as one, for a broad and mild change."""

    def __init__(self, cases: Sequence[Counts], levels: BroadLevels) -> None:
        self._pairs, self._levels = [each.varied for each in cases], levels
        self._unfinished = [each for each in cases if each.varied.asked < _SAMPLES]

    def wants(self) -> list[_Want]:
        # Too few cases cannot pass the test by case, whatever they answer.
        if not self._unfinished or 0.5 ** len(self._pairs) > max(self._levels.cases):
            return []
        if all(pair.asked for pair in self._pairs) and min(by_answer(self._pairs)) > _HOPELESS:
            return []
        return [_Want(each.case, "varied", each.varied.asked, _SAMPLES) for each in self._unfinished]

    def changes(self) -> tuple[bool, bool]:
        # Testing before the last round too would be a second chance of a false alarm.
        if self._unfinished or not self._pairs:
            return False, False
        answers, cases, levels = by_answer(self._pairs), by_case(self._pairs), self._levels
        return (
            answers.worse <= levels.answers.worse and cases.worse <= levels.cases.worse,
            answers.better <= levels.answers.better and cases.better <= levels.cases.better,
        )


class _Drift:
    """Cases that passed in the stored baseline and never since: are there more than luck would leave?"""

    def __init__(self, cases: Sequence[Counts]) -> None:
        self._suspects = [
            each
            for each in cases
            if each.first.base.passed == each.first.base.asked > 0
            and each.recheck.asked
            and not any(tally.passed or tally.errors for tally in (*each.now, *each.exact))
        ]
        # Any case that seldom passes might have had its only passes in the baseline.
        self._seldom = sum(
            each.first.base.passed + each.first.candidate.passed + each.recheck.passed
            <= each.first.base.asked
            for each in cases
        )

    def wants(self) -> list[_Want]:
        if not self._is_beyond_chance(self._suspects, _DRIFT_LOOKS[-1]):
            return []
        needs = _DRIFT_LOOKS[0] if self.confirmed() else _DRIFT_LOOKS[-1]
        # A round at a time, since the first often settles it.
        return [
            _Want(each.case, "exact", each.exact.asked, each.exact.asked + ROUND)
            for each in self._suspects
            if each.exact.asked < needs
        ]

    def confirmed(self) -> list[int]:
        for look in _DRIFT_LOOKS:
            steady = [each for each in self._suspects if each.exact.asked >= look]
            if self._is_beyond_chance(steady, look):
                return [each.case for each in steady]
        return []

    def _is_beyond_chance(self, cases: Sequence[Counts], look: int) -> bool:
        if not cases:
            return False
        # With no drift, a case's passes are as likely to be any of its answers as the baseline's.
        luck = max(
            1 / comb(each.first.calls + each.recheck.asked + 2 * look, each.first.base.asked)
            for each in cases
        )
        return binomial(len(cases), self._seldom, luck) <= _DRIFT_LEVEL / len(_DRIFT_LOOKS)
