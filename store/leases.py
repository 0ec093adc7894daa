"""Numbered slots that workers lease, as advisory locks: those of a dead worker come free at once."""

import asyncio
from collections.abc import Collection
from typing import Any

import asyncpg

from store.base import connect

_STARVED = -1


class Leases:
    """One worker's leases, all on one connection of their own."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._connection: asyncpg.Connection | None = None
        self._turn = asyncio.Lock()
        self._epoch = 0

    @property
    def epoch(self) -> int:
        """Changes when the connection, and with it every lease, is lost."""
        if self._connection is not None and self._connection.is_closed():
            self._connection, self._epoch = None, self._epoch + 1
        return self._epoch

    async def take(self, name: str, candidates: Collection[int], most: int) -> list[int]:
        query = "SELECT n FROM unnest($2::int[]) n WHERE pg_try_advisory_lock(hashtext($1), n) LIMIT $3"
        return [row[0] for row in await self._fetch(query, name, list(candidates), most)]

    async def give_back(self, name: str, slots: Collection[int]) -> None:
        await self._fetch("SELECT pg_advisory_unlock(hashtext($1), n) FROM unnest($2::int[]) n", name, slots)

    async def set_starved(self, name: str, starved: bool) -> None:
        """Tells other workers that this one has calls waiting and not one slot."""
        function = "pg_advisory_lock_shared" if starved else "pg_advisory_unlock_shared"
        await self._fetch(f"SELECT {function}(hashtext($1), $2)", name, _STARVED)

    async def another_is_starved(self, name: str) -> bool:
        rows = await self._fetch("SELECT pg_try_advisory_xact_lock(hashtext($1), $2)", name, _STARVED)
        return not rows[0][0]

    async def close(self) -> None:
        if self._connection is not None:
            self._connection.terminate()

    async def _fetch(self, query: str, *arguments: object) -> list[Any]:
        async with self._turn:
            if self._connection is None:
                self._connection = await connect(self._url)
            return list(await self._connection.fetch(query, *arguments))
