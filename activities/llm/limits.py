"""Estimates of what a provider takes, from its answers and refusals. Times are in seconds."""

import math
from dataclasses import dataclass

_FIRST = 8
_BEFORE_ANY_ANSWER = 32
_FEWEST_FOR_A_QUEUE = 4
# Refusals come back at once, so the limit can climb by the clock and need not wait for answers.
_CLIMB_SECONDS, _PROBE_SECONDS = 0.02, 0.2
# A probe may cost a refusal. This keeps refusals to a small share of the calls.
_ANSWERS_BETWEEN_PROBES = 30
# Near the end of a job a refusal also costs its Retry-After, so probes of a steady cap become rarer.
_LONGEST_HOLD = 16
# After a refusal calls are spaced, so that the next one is seen before many more are sent.
_CLOSEST = 0.002
# A measured rate errs low, as the provider's allowance may have gone unused. The pace keeps rising.
_SPACING_MARGIN, _SPEEDUP = 0.95, 1.004
# A longer wait means a quota for a window of time, which is best used at once.
_SHORT_RETRY_AFTER = 5
# Retry-After may be meant for one request alone. So the others wait longer only as more are refused.
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 30


class QueueLimit:
    """For a provider that queues instead of refusing: by Little's law, what it answers in a fair wait."""

    def __init__(self, timeout: float) -> None:
        self._timeout = self._fastest = timeout
        self._seconds_per_answer = 0.0
        self.calls = _BEFORE_ANY_ANSWER

    def answered(self, latency: float, gap: float) -> None:
        self._seconds_per_answer = 0.8 * (self._seconds_per_answer or gap) + 0.2 * gap + 1e-6
        self._fastest = min(self._fastest, latency)
        fair_wait = max(self._timeout / 5, 4 * self._fastest)
        self.calls = max(_FEWEST_FOR_A_QUEUE, int(fair_wait / self._seconds_per_answer))


@dataclass
class RefusalLimit:
    """For a provider that refuses: how many calls at once, and how far apart.

    The limit climbs while calls wait, and falls to what was in flight at a refusal. A cap on concurrency
    refuses at the same number each time. Where the number moves, the limit is on the rate, and calls are
    also paced at the rate that was admitted between two refusals.
    """

    calls: int = _FIRST
    refused_at: float | None = None
    next_send: float = 0
    paused_until: float = 0
    _step: int = _FIRST // 4
    _next_climb: float = 0
    _spacing: float = 0
    _latency: float = 0
    _hold: float = 0
    _longest_hold: float = _LONGEST_HOLD
    _pause: float = _FIRST_PAUSE
    _answers_to_probe: int = 0
    _admitted: int = 0
    _refused_again: int = 0
    _refused_with: int = 0

    def opens_at(self, now: float, in_flight: int) -> float:
        if (held_until := max(self.paused_until, self.next_send)) > now:
            return held_until
        if in_flight >= self.calls and self._answers_to_probe > 0:
            return math.inf  # Only an ending can change that.
        # A limit on the rate would refuse a probe right behind other calls, and so look like a cap.
        climb_at = max(self._next_climb, self.next_send + self._latency / (self.calls + 1))
        if in_flight >= self.calls and now >= climb_at:
            self.calls += self._step
            self._step = min(2 * self._step, self.calls // 4 + 1)
            self._next_climb = now + (_CLIMB_SECONDS if self.refused_at is None else _PROBE_SECONDS)
        return now if in_flight < self.calls else max(climb_at, now + _CLIMB_SECONDS)

    def sent(self, now: float) -> None:
        self._admitted += 1
        if self.refused_at is not None:
            self._spacing = max(_CLOSEST, self._spacing / _SPEEDUP)
            self.next_send = max(self.next_send, now - 2 * self._spacing) + self._spacing

    def answered(self, latency: float) -> None:
        self._latency = latency
        self._answers_to_probe -= 1
        self._pause = _FIRST_PAUSE

    def refused(self, now: float, sent_at: float, in_flight: int, retry_after: float) -> None:
        self._admitted -= 1
        # Calls sent before the last refusal came back say nothing new.
        if self.refused_at is not None and sent_at > self.refused_at:
            since = now - self.refused_at
            has_moved = abs(in_flight - self._refused_with) > 2 + 0.3 * self._refused_with
            self._refused_again = self._refused_again + 1 if since < retry_after / 2 else 0
            if in_flight != self._refused_with:
                self._longest_hold /= 2
            self._hold = min(self._longest_hold, 2 * self._hold or 2)
            if has_moved and retry_after < _SHORT_RETRY_AFTER and self._admitted >= 4:
                self._spacing = _SPACING_MARGIN * since / self._admitted
            self._answers_to_probe = _ANSWERS_BETWEEN_PROBES // (2 if has_moved else 1)
        if self.refused_at is None or sent_at > self.refused_at:
            self.refused_at, self._admitted = now, 0
        wait = min(retry_after, self._pause)
        if (not in_flight or self._refused_again >= 3) and now >= self.paused_until:
            self.paused_until, self._pause = now + wait, min(2 * self._pause, _LONGEST_PAUSE)
        self._refused_with = in_flight
        # A spent quota says nothing about how many calls fit at once.
        if retry_after < _SHORT_RETRY_AFTER or self._pause == _FIRST_PAUSE:
            self._lower(in_flight, now + max(wait, self._hold))

    def overloaded(self, now: float, sent_at: float, in_flight: int) -> None:
        if self.refused_at is None or sent_at > self.refused_at:
            self.refused_at, self._answers_to_probe = now, _ANSWERS_BETWEEN_PROBES
            self._lower(in_flight // 2, now)

    def _lower(self, calls: int, until: float) -> None:
        self.calls, self._step, self._next_climb = max(1, min(self.calls, calls)), 1, until
