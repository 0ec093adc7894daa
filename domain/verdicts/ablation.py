"""Which answers it takes to tell what each rule does, and what they show. docs/coverage.md has the method.

Each rule is a comparison by `Evidence`, and all of them draw on the same answers of the base. Everything
follows from counts alone, so no state is kept between rounds.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from typing import Literal, NamedTuple

from domain.verdicts.comparisons import ROUND, Finding
from domain.verdicts.coverage import BASE, EXACT, Series
from domain.verdicts.evidence import BroadLevels, Conclusion, Counts, Evidence
from domain.verdicts.significance import Pair, Tails, Tally, summed

ENOUGH_CASES = 10
"""To confirm, when many more flipped the same way."""

# With 0.5% for each of five tests of single cases, the chances of a false finding add up to 5%. A rule that
# is called harmful gets deleted, so that takes more.
_BROAD = BroadLevels(answers=Tails(worse=0.02, better=0.005), cases=Tails(worse=0.03, better=0.01))
_RULES_AT_ONCE = 16
# The budget is kept here, for all rules together.
_UNLIMITED = 2**62


Answers = Mapping[Series, Mapping[int, Tally]]
_Asks = set[tuple[Series, int]]


class Outcome(NamedTuple):
    status: Literal["tested", "harmful", "untested", "errors", "budget"]
    broken: Sequence[int] = ()
    fixed: Sequence[int] = ()
    shifted: Sequence[int] = ()
    """The cases behind a broad change that none of them shows alone."""
    unconfirmed: Sequence[int] = ()
    partial: bool = False
    """It was settled before every case was looked at."""


class Next(NamedTuple):
    settled: dict[int, Outcome]
    asks: dict[Series, list[int]]
    """Empty only when every rule is settled."""


class Ablation(NamedTuple):
    cases: Sequence[int]
    named: Mapping[int, Sequence[int]]
    """By rule, the cases that were written to test it."""
    stored: Mapping[int, Tally]
    """The base's baseline, if it has one."""
    answers: Answers
    """Of the base, and of the rules that are not settled."""
    without_any: Mapping[int, Tally]
    """The answers to the exact texts of all rules' sides together."""

    def next_round(self, rules: Iterable[int], budget: int) -> Next:
        """For the rules that are not settled, and what is left of the budget."""
        settled, waiting, under_way, chosen = dict[int, Outcome](), [], 0, _Asks()
        # Begun rules come first and keep back what they may need next, so a short budget finishes some rules.
        for rule in sorted(rules, key=lambda rule: -len(self.answers.get(Series(rule, EXACT), ()))):
            if under_way == _RULES_AT_ONCE:
                break
            step = self._step(rule)
            if isinstance(step, Outcome):
                settled[rule] = step
            elif (cost := sum(series.repeats for series, _ in step - chosen)) <= budget:
                budget, under_way, chosen = budget - 2 * cost, under_way + 1, chosen | step
            else:
                waiting.append(rule)
        if not chosen:
            settled |= dict.fromkeys(waiting, Outcome("budget"))
        asks = defaultdict[Series, list[int]](list)
        for series, case in sorted(chosen):
            asks[series].append(case)
        return Next(settled, dict(asks))

    def _step(self, rule: int) -> Outcome | _Asks:
        named = self.named.get(rule, ())
        if 0 < len(named) < len(self.cases):
            if asks := self._first_asks(rule, named):
                return asks
            fell = [each for each in self._counts(rule, named) if each.first.fall > 0]
            step = self._weigh(rule, fell[:ENOUGH_CASES], whole=False)
            if not isinstance(step, Outcome) or step.status == "tested":
                return step
        if asks := self._first_asks(rule, self.cases):
            return asks
        counts = self._counts(rule, self.cases)
        if surplus := _surplus(counts):
            step = self._weigh(rule, [each for each in counts if each.case not in surplus], whole=False)
            if not isinstance(step, Outcome) or step.status in ("tested", "harmful"):
                return step
        return self._weigh(rule, counts, whole=True)

    def _first_asks(self, rule: int, cases: Sequence[int]) -> _Asks:
        """A baseline only nominates: where it or the rule's side does not pass, the base is asked now."""
        own, base = Series(rule, EXACT), Series(BASE, EXACT)
        asks = {(own, case) for case in cases if not self._tally(*own, case).asked}
        return asks | {
            (base, case)
            for case in cases
            if not self._tally(*base, case).asked and not self._passes_both(rule, case)
        }

    def _passes_both(self, rule: int, case: int) -> bool:
        """In the baseline, and so far without the rule."""
        own = self._tally(rule, EXACT, case)
        return bool(self.stored.get(case, Tally()).passed) and own.passed == own.asked

    def _counts(self, rule: int, cases: Sequence[int]) -> list[Counts]:
        """Of the cases that flipped or erred."""
        first = {
            case: Pair(self._tally(BASE, EXACT, case), self._tally(rule, EXACT, case))
            for case in sorted(cases)
            if not self._passes_both(rule, case)
        }
        return [
            Counts(case, pair, varied=resampled(self.answers, rule, case))
            for case, pair in first.items()
            if pair.fall or pair.has_errors
        ]

    def _weigh(self, rule: int, counts: list[Counts], *, whole: bool) -> Outcome | _Asks:
        evidence = Evidence(counts, budget=_UNLIMITED, stored=False, broad=_BROAD if whole else None)
        wanted = {case for batch in evidence.next_round() for case in batch.cases}
        if not wanted:
            return self._outcome(counts, evidence.conclude())._replace(partial=not whole)
        wordings = {each.case: each.varied.asked // ROUND + 1 for each in counts if each.case in wanted}
        return {
            (Series(side, wording), case)
            for case, wording in wordings.items()
            for side in (BASE, rule)
            if not self._tally(side, wording, case).asked
        }

    def _outcome(self, counts: list[Counts], conclusion: Conclusion) -> Outcome:
        def found(finding: Finding) -> list[int]:
            return [case for case, each in conclusion.findings.items() if each == finding]

        def shifted(direction: int) -> list[int]:
            most_first = sorted(counts, key=lambda each: -direction * each.varied.fall)
            return [each.case for each in most_first if direction * each.varied.fall > 0]

        broken, fixed = found("broken"), [case for case in found("fixed") if not self._any_edit_fixes(case)]
        if broken or conclusion.broadly_worse:
            return Outcome("tested", broken, fixed, () if broken else shifted(1))
        if unconfirmed := found("unconfirmed"):
            return Outcome("errors", fixed=fixed, unconfirmed=unconfirmed)
        # Cases that any edit fixes could carry the broad test too.
        if fixed or (conclusion.broadly_better and not found("fixed")):
            return Outcome("harmful", (), fixed, () if fixed else shifted(-1))
        return Outcome("untested")

    def _any_edit_fixes(self, case: int) -> bool:
        """It passes on two other sides too, which keep the rule. One alone may be a conflict of rules."""
        return self.without_any.get(case, Tally()).passed > 2

    def _tally(self, side: int, wording: int, case: int) -> Tally:
        return self.answers.get(Series(side, wording), {}).get(case, Tally())


def resampled(answers: Answers, rule: int, case: int) -> Pair:
    """A case with the rule and without it, under the rewordings in which both sides were asked."""
    pairs = (
        Pair(*(answers.get(Series(side, wording), {}).get(case, Tally()) for side in (BASE, rule)))
        for wording in count(1)
    )
    asked = list(takewhile(lambda pair: pair.asked, pairs))
    return Pair(summed(pair.base for pair in asked), summed(pair.candidate for pair in asked))


def _surplus(counts: Sequence[Counts]) -> set[int]:
    """Where most flips go one way, a few of them may settle it. These are the rest."""
    fell = [each.case for each in counts if each.first.fall > 0]
    rose = [each.case for each in counts if each.first.fall < 0]
    fewer, more = sorted((fell, rose), key=len)
    return set(more[ENOUGH_CASES:]) if len(more) > 3 * len(fewer) else set()
