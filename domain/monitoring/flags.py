"""Whether a version does worse in production than the one before, by a test that may be looked at any time.

The unit is a voice: a user, or else a session, or else a run. Each voice has one vote, which is the share
of its runs that went badly, so that a few busy users cannot decide.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise
from math import erfc, log, sqrt
from typing import Literal, NamedTuple

from domain.base import Record

Measure = Literal["feedback", "errors", "broken_rules"]

VOICES = 2**14
"""Ids are hashed to so many voices, by a trigger that the migrations make. So no id is kept."""
LEAST_VOICES = 30
FALSE_ALARMS: dict[Measure, float] = {"feedback": 0.03, "errors": 0.01, "broken_rules": 0.01}
COUNTERS: dict[Measure, tuple[str, str]] = {
    "feedback": ("bad", "rated"),
    "errors": ("failed", "ended"),
    "broken_rules": ("broken", "judged"),
}
"""The runs that went badly, and those that could have."""
CAVEAT = "Traffic is no controlled experiment: the users or their requests may have changed too."

# The rise that is found soonest, in standard deviations. From 10% to 15% is 0.15.
_TYPICAL_RISE = 0.15


class Tally(NamedTuple):
    voices: int = 0
    votes: float = 0

    @property
    def rate(self) -> float:
        # Sums of fractions drift by a rounding error.
        return min(max(round(self.votes / self.voices, 9), 0), 1)

    def counting(self, bad: int, runs: int, sign: int = 1) -> "Tally":
        return Tally(self.voices + sign, self.votes + sign * bad / runs) if runs > 0 else self


Tallies = Mapping[Measure, Tally]


class Rise(Record):
    version: int
    against: int
    measure: Measure
    rate: float
    """The mean of the voices' own rates, when it was flagged."""
    earlier_rate: float
    voices: int
    earlier_voices: int


class Flag(Rise):
    org_unit_id: str | None
    """Whose runs were compared."""
    created_at: datetime
    caveat: str = CAVEAT


def revoted(tallies: Tallies, before: Mapping[str, int], after: Mapping[str, int]) -> Tallies:
    """Once one voice's counters have changed."""
    return {
        measure: tallies.get(measure, Tally())
        .counting(before[bad], before[runs], -1)
        .counting(after[bad], after[runs])
        for measure, (bad, runs) in COUNTERS.items()
    }


def rises(by_version: Mapping[int, Tallies]) -> Iterator[Rise]:
    """Versions with few voices are skipped, such as one that was tried and never released."""
    for measure, false_alarms in FALSE_ALARMS.items():
        heard = [
            (version, tally)
            for version in sorted(by_version)
            if (tally := by_version[version].get(measure, Tally())).voices >= LEAST_VOICES
        ]
        for (against, earlier), (version, later) in pairwise(heard):
            if later.rate > earlier.rate and _log_evidence(earlier, later) >= -log(false_alarms):
                yield Rise(
                    version=version,
                    against=against,
                    measure=measure,
                    rate=later.rate,
                    earlier_rate=earlier.rate,
                    voices=later.voices,
                    earlier_voices=earlier.voices,
                )


def _log_evidence(earlier: Tally, later: Tally) -> float:
    """A mixture sequential probability ratio test, with a half-normal prior on the rise.

    Between equal versions the ratio ever reaches 1/a with a chance of at most a (Ville's inequality), as far
    as z is normal. It is the root of the binomial deviance, which stays near normal for rare events, and
    which takes each vote for all or nothing, the most that it can vary.
    """
    voices = earlier.voices + later.voices
    pooled = (earlier.rate * earlier.voices + later.rate * later.voices) / voices
    deviance = 2 * sum(each.voices * _divergence(each.rate, pooled) for each in (earlier, later))
    information = _TYPICAL_RISE**2 * earlier.voices * later.voices / voices
    z = sqrt(max(deviance, 0) * information / (1 + information))
    return z**2 / 2 + log(erfc(-z / sqrt(2))) - log(1 + information) / 2


def _divergence(rate: float, pooled: float) -> float:
    return sum(own * log(own / both) for own, both in ((rate, pooled), (1 - rate, 1 - pooled)) if own)
