"""Finds how many calls a provider takes at once, and holds the rest back.

The limit climbs while calls are waiting, and falls to what was admitted when the provider refuses one.
A provider that queues instead of refusing is given only what it can work off in a fraction of the timeout.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_FIRST = 8
_BEFORE_ANY_ANSWER = 32
_FEWEST_FOR_A_QUEUE = 4
_MOST = 256
# Refusals come back at once, so the limit can climb by the clock and need not wait for answers.
_CLIMB_SECONDS, _PROBE_SECONDS = 0.02, 0.2
# A probe may cost a refusal. This keeps refusals to a small share of the calls.
_ANSWERS_BETWEEN_PROBES = 30
_SEND_SPACING, _SEND_BURST = 0.001, 4
_FORGET_SECONDS = 60


class Gate:
    """One for each provider and model on a worker. Several workers each find their own share."""

    def __init__(self, timeout: float, ceiling: int | None = None) -> None:
        self._timeout = timeout
        self._most = min(_MOST, ceiling or _MOST)
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()
        self._in_flight = 0
        self._clocks: dict[asyncio.Timeout, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._next_send = self._paused_until = self._queue_moved_at = self._active_at = 0.0
        self.answered_at = 0.0
        """By the wall clock, as it is compared with times that come from other workers."""
        self.failing: set[object] = set()
        """The calls that have failed since the last answer."""
        self._forget()

    def _forget(self) -> None:
        self._limit = _FIRST
        self._step = _FIRST // 4
        self._next_climb = 0.0
        self._refused_at: float | None = None
        self._refused_again = self._answers_to_probe = 0
        self._seconds_per_answer: float | None = None
        self._fastest = self._timeout
        self.failing.clear()

    @property
    def room(self) -> int:
        """How many calls it expects to have use for shortly."""
        return self._workable if self._refused_at is None else self._limit

    @asynccontextmanager
    async def call(self, wanted: int = 0) -> AsyncIterator["Call"]:
        """Waits for its turn, and raises TimeoutError in time. `wanted` skips the climb to that number."""
        await self._enter(wanted)
        try:
            async with asyncio.timeout(None) as clock:
                call = Call(self, _now())
                self._clocks[clock] = call.sent_at
                self._start_clock()
                try:
                    yield call
                finally:
                    if call.is_answered and clock is next(iter(self._clocks)):
                        self._queue_moved_at = _now()
                    del self._clocks[clock]
                    self._start_clock()
        except TimeoutError:
            call.overloaded()
            raise
        finally:
            self._leave()

    def _start_clock(self) -> None:
        """Only the oldest call is timed: the others may be queued behind it at the provider."""
        for clock, sent_at in self._clocks.items():
            if clock.when() is None:
                clock.reschedule(max(sent_at, self._queue_moved_at) + self._timeout)
            break

    async def _enter(self, wanted: int) -> None:
        if not self._in_flight and not self._waiting:
            if _now() - max(self._active_at, self._paused_until) > _FORGET_SECONDS:
                self._forget()
            self._active_at = _now()
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((turn, wanted))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._leave()
            raise

    def _leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        now = _now()
        while self._waiting:
            turn, wanted = self._waiting[0]
            if not turn.cancelled():
                if (opens_at := self._opens_at(now, wanted)) > now:
                    self._wake_at(opens_at)
                    return
                self._in_flight += 1
                self._next_send = max(self._next_send, now - _SEND_BURST * _SEND_SPACING) + _SEND_SPACING
                turn.set_result(None)
            self._waiting.popleft()

    def _opens_at(self, now: float, wanted: int) -> float:
        if (held_until := max(self._paused_until, self._next_send)) > now:
            return held_until
        if self._refused_at is None:
            self._limit = max(self._limit, wanted)
        if self._in_flight >= max(self._workable, wanted):
            return now + 1
        if self._in_flight >= self._limit and now >= self._next_climb and self._answers_to_probe <= 0:
            self._limit += self._step
            self._step = min(2 * self._step, self._limit // 4 + 1)
            self._next_climb = now + (_CLIMB_SECONDS if self._refused_at is None else _PROBE_SECONDS)
        return now if self._in_flight < self._limit else max(self._next_climb, now + _CLIMB_SECONDS)

    def _wake_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(moment - _now(), 0.001), self._admit)

    @property
    def _workable(self) -> int:
        """By Little's law: the calls that the provider, at its present pace, answers in a fair wait."""
        if self._seconds_per_answer is None:
            return min(self._most, _BEFORE_ANY_ANSWER)
        fair_wait = max(self._timeout / 5, 4 * self._fastest)
        return min(self._most, max(_FEWEST_FOR_A_QUEUE, int(fair_wait / max(self._seconds_per_answer, 1e-6))))

    def note_answer(self, sent_at: float) -> None:
        now = _now()
        gap, self._active_at = now - self._active_at, now
        self._seconds_per_answer = 0.8 * (self._seconds_per_answer or gap) + 0.2 * gap
        self._fastest = min(self._fastest, now - sent_at)
        self._answers_to_probe -= 1
        self.answered_at = time.time()
        self.failing.clear()

    def note_refusal(self, sent_at: float, retry_after: float) -> None:
        now, admitted = _now(), self._in_flight - 1
        if self._refused_at is None or sent_at > self._refused_at:
            is_soon = self._refused_at is not None and now - self._refused_at < retry_after / 2
            self._refused_again = self._refused_again + 1 if is_soon else 0
            self._refused_at = now
        # Refused although fewer calls are in flight than before: the limit is on the rate, so all must wait.
        if not admitted or self._refused_again >= 3:
            self._paused_until = max(self._paused_until, now + retry_after)
        if self._paused_until <= now or self._answers_to_probe <= 0:
            self._lower_limit(admitted, retry_after)

    def note_overload(self, sent_at: float) -> None:
        if self._refused_at is None or sent_at > self._refused_at:
            self._refused_at = _now()
            self._lower_limit(self._in_flight // 2, 0)

    def _lower_limit(self, limit: int, hold_seconds: float) -> None:
        self._limit, self._step = max(1, min(self._limit, limit)), 1
        self._next_climb = _now() + hold_seconds
        self._answers_to_probe = _ANSWERS_BETWEEN_PROBES


class Call:
    """Tells the gate how a call went."""

    def __init__(self, gate: Gate, sent_at: float) -> None:
        self._gate, self.sent_at = gate, sent_at
        self.is_answered = False

    def answered(self) -> None:
        self.is_answered = True
        self._gate.note_answer(self.sent_at)

    def refused(self, retry_after: float | None) -> None:
        self._gate.note_refusal(self.sent_at, retry_after or 1)

    def overloaded(self) -> None:
        self._gate.note_overload(self.sent_at)


def _now() -> float:
    return asyncio.get_running_loop().time()
