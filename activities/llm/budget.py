"""A provider's daily budget. What a call may cost is set aside before it is sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from activities.llm.chore import Chore
from activities.llm.faults import ProviderRefused
from services.evaluations import providers
from services.runtime.backend import Backend

_POLL_SECONDS = 0.2


class Budget:
    def __init__(self, backend: Backend, worker_id: str, provider: str, daily: float) -> None:
        self._backend, self._worker_id, self._provider, self._daily = backend, worker_id, provider, daily
        self._waiting: dict[asyncio.Future[bool], float] = {}
        self._held: dict[asyncio.Future[bool], float] = {}
        self._keeper = Chore(self._reserve)

    @asynccontextmanager
    async def reserving(self, cost: float) -> AsyncIterator[None]:
        """Charge the call before leaving. It waits while the calls under way may use up the rest."""
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting[turn] = cost
        self._keeper.stir()
        try:
            if not await turn:
                budget = f"{self._daily:g}"
                raise ProviderRefused(
                    "The daily budget of “{name}”, {budget}, is spent.",
                    name=self._provider,
                    budget=budget,
                )
            yield
        finally:
            self._waiting.pop(turn, None)
            self._held.pop(turn, None)
            self._keeper.stir()

    async def _reserve(self) -> float | None:
        asking, held = dict(self._waiting), sum(self._held.values())
        async with self._backend.transaction() as tx:
            granted = await providers.reserve(
                tx, self._provider, self._daily, self._worker_id, held, list(asking.values())
            )
        for turn in list(asking)[: None if granted.is_spent else granted.calls]:
            if not turn.done():
                self._held[turn] = self._waiting.pop(turn)
                turn.set_result(not granted.is_spent)
        return _POLL_SECONDS if self._waiting else None
