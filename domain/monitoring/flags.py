"""Whether a version does worse in production than the one before, by a test that may be looked at any time.

The unit is a voice: a user, or else a session, or else a run. Each voice has one vote, which is the share
of its runs that went badly, so that a few busy users cannot decide.
"""

from collections.abc import Iterator, Mapping, Sequence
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


class Group(NamedTuple):
    """Voices with about as many runs. The sums are floats, as an erasure may take an integer for an id."""

    voices: float = 0.0
    votes: float = 0.0
    runs: float = 0.0


Tally = Sequence[Group]
"""The voices with 1 run, with 2 to 3, with 4 to 7, and so on."""
Tallies = Mapping[Measure, Tally]


class Poll(NamedTuple):
    voices: float
    rate: float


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
    changed = {}
    for measure, (bad, runs) in COUNTERS.items():
        changed[measure] = tally = list(tallies.get(measure, ()))
        for sign, counters in (-1, before), (1, after):
            if (count := counters[runs]) > 0:
                place = count.bit_length() - 1
                tally += [Group()] * (place + 1 - len(tally))
                voices, votes, total = tally[place]
                tally[place] = Group(
                    voices + sign, votes + sign * counters[bad] / count, total + sign * count
                )
    return changed


def rises(by_version: Mapping[int, Tallies]) -> Iterator[Rise]:
    """Versions with few voices are skipped, such as one that was tried and never released."""
    for measure, false_alarms in FALSE_ALARMS.items():
        tallies = [(version, by_version[version].get(measure, ())) for version in sorted(by_version)]
        heard = [each for each in tallies if sum(group.voices for group in each[1]) >= LEAST_VOICES]
        for (against, old), (version, new) in pairwise(heard):
            earlier, later = poll(old), poll(new)
            if _is_worse(earlier, later, false_alarms) and _is_worse(*_evened(old, new), false_alarms):
                yield Rise(
                    version=version,
                    against=against,
                    measure=measure,
                    rate=later.rate,
                    earlier_rate=earlier.rate,
                    voices=round(later.voices),
                    earlier_voices=round(earlier.voices),
                )


def poll(tally: Tally, share: float = 1) -> Poll:
    """The mean vote to expect of a random share of the runs, and how many equal voices it is worth."""
    heard = [(1 - (1 - share) ** (each.runs / each.voices), each) for each in tally if each.voices]
    voices = sum(chance * each.voices for chance, each in heard)
    rate = sum(chance * each.votes for chance, each in heard) / voices
    worth = voices**2 / sum(chance**2 * each.voices for chance, each in heard)
    # Sums of fractions drift by a rounding error.
    return Poll(worth, min(max(round(rate, 9), 0), 1))


def _evened(earlier: Tally, later: Tally) -> tuple[Poll, Poll]:
    """As if both had had as many runs.

    Busy users are heard first, so they are more of a young version's voices than of an old one's, and they
    may be harder to please. Voices that do not come back, such as sessions, need no such correction and
    would be misjudged by it. So a rise must show both with it and without.
    """
    old, new = (sum(each.runs for each in tally) for tally in (earlier, later))
    return poll(earlier, min(new / old, 1)), poll(later, min(old / new, 1))


def _is_worse(earlier: Poll, later: Poll, false_alarms: float) -> bool:
    return later.rate > earlier.rate and _log_evidence(earlier, later) >= -log(false_alarms)


def _log_evidence(earlier: Poll, later: Poll) -> float:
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
