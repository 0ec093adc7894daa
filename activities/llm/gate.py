"""Holds calls back until their provider can take them, and times them out."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from activities.llm.limits import QueueLimit, RefusalLimit

_MOST = 256
_FORGET_SECONDS = 60


@dataclass
class Attempt:
    """The caller notes here how the call went, before it leaves the gate."""

    sent_at: float
    is_answered: bool = False
    is_overloaded: bool = False
    retry_after: float | None = None
    """Set when the call was refused."""


class Gate:
    """One for each provider and model on a worker. Several workers each find their own share."""

    def __init__(self, timeout: float, ceiling: int | None = None) -> None:
        self._timeout = timeout
        self._most = min(_MOST, ceiling or _MOST)
        self._queue, self._refusals = QueueLimit(timeout), RefusalLimit()
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()
        self._in_flight = 0
        self._clocks: dict[asyncio.Timeout, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._queue_moved_at = self._active_at = 0.0
        self.answered_at = time.time()
        """When the provider last answered, or the gate was made. Wall-clock, as workers compare it."""
        self.failing: set[object] = set()
        """The calls that have failed since the last answer."""

    @property
    def room(self) -> int:
        """The expected number of concurrent calls, which sizes an evaluation's window."""
        return self._workable if self._refusals.refused_at is None else self._refusals.calls

    @property
    def _workable(self) -> int:
        return min(self._most, self._queue.calls)

    @asynccontextmanager
    async def call(self, wanted: int = 0) -> AsyncIterator[Attempt]:
        """Waits for its turn, and raises TimeoutError in time. `wanted` skips the climb to that number."""
        await self._enter(wanted)
        call, clock = Attempt(_now()), asyncio.timeout(None)
        try:
            async with clock:
                self._clocks[clock] = call.sent_at
                self._start_clock()
                yield call
        finally:
            self._learn(call, clock)
            self._clocks.pop(clock, None)
            self._start_clock()
            self._leave()

    def _learn(self, call: Attempt, clock: asyncio.Timeout) -> None:
        now = _now()
        if call.is_answered:
            self._queue.answered(now - call.sent_at, now - self._active_at)
            self._refusals.answered()
            self._active_at, self.answered_at = now, time.time()
            self.failing.clear()
            if clock is next(iter(self._clocks)):
                self._queue_moved_at = now
        elif call.retry_after is not None:
            self._refusals.refused(now, call.sent_at, self._in_flight - 1, call.retry_after)
        elif call.is_overloaded or clock.expired():
            self._refusals.overloaded(now, call.sent_at, self._in_flight)

    def _start_clock(self) -> None:
        """Only the oldest call is timed: the others may be queued behind it at the provider."""
        oldest = next(iter(self._clocks), None)
        if oldest and oldest.when() is None:
            oldest.reschedule(max(self._clocks[oldest], self._queue_moved_at) + self._timeout)

    async def _enter(self, wanted: int) -> None:
        if not self._in_flight and not self._waiting:
            if _now() - max(self._active_at, self._refusals.paused_until) > _FORGET_SECONDS:
                self._queue, self._refusals = QueueLimit(self._timeout), RefusalLimit()
                self.failing.clear()
            self._active_at = _now()
        if self._refusals.refused_at is None:
            self._refusals.calls = max(self._refusals.calls, wanted)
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
                if self._in_flight >= max(self._workable, wanted):
                    return
                if (opens_at := self._refusals.opens_at(now, self._in_flight)) > now:
                    self._wake_in(opens_at - now)
                    return
                self._in_flight += 1
                self._refusals.sent(now)
                turn.set_result(None)
            self._waiting.popleft()

    def _wake_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(seconds, 0.001), self._admit)


def _now() -> float:
    return asyncio.get_running_loop().time()
