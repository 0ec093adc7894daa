"""Lets concurrent activities share database round trips."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from domain.errors import Unavailable

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

LINGER_SECONDS = 0.02
_MOST = 200


class Batcher(Generic[Item, Outcome]):
    """Whatever is submitted while one batch is under way goes into the next.

    It waits out a database outage: failing the activity would throw away an answer that was paid for.
    """

    def __init__(self, handle: Callable[[list[Item]], Awaitable[Sequence[Outcome]]], linger: float) -> None:
        self._handle = handle
        self._linger = linger
        self._waiting: list[tuple[Item, asyncio.Future[Outcome]]] = []
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Outcome:
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
            await self._settle(batch)
            # Under load, a pause makes for fewer and larger batches. A lone caller never waits for it.
            if self._waiting:
                await asyncio.sleep(self._linger)

    async def _settle(self, batch: list[tuple[Item, asyncio.Future[Outcome]]]) -> None:
        try:
            outcomes = await self._handle([item for item, _ in batch])
        except Unavailable:
            self._waiting[:0] = batch
            await asyncio.sleep(0.5)
        except Exception as error:
            if len(batch) > 1:
                # One item may be at fault, and must not take the others with it.
                for alone in batch:
                    await self._settle([alone])
            elif not (future := batch[0][1]).done():
                future.set_exception(error)
        else:
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.done():
                    future.set_result(outcome)
