import asyncio
from collections.abc import AsyncIterator

from anyio import CancelScope

from domain.access.actors import Actor
from domain.access.events import Event, EventFilter, EventQuery
from domain.access.users import token_hash
from domain.base import replace
from domain.errors import Unauthorized
from domain.paging import Page
from services.runtime.backend import Backend, Tx
from store.access import events, users

_POLL_SECONDS = 0.25
_BATCH = 500


async def record(
    tx: Tx,
    actor: str,
    type_: str,
    agent_id: str | None = None,
    unit: str | None = None,
    values_unit: str | None = None,
    /,
    **data: object,
) -> None:
    """Adds an event, visible to those who see both `agent_id` and `unit` (if given).

    A change passes `**change(old, new)`. Its values also need a reader who sees `values_unit`, the unit that
    had the thing until then: moving it to another must not show that one its past.
    """
    data = {"agent_id": agent_id, **data} if agent_id else data
    await events.add(tx, actor, type_, agent_id, unit, values_unit, data)


async def page(tx: Tx, actor: Actor, query: EventQuery) -> Page[Event]:
    """Needs a write transaction, because it first assigns positions to new events."""
    await events.number_committed(tx)
    return await events.page(tx, actor, query)


async def latest(backend: Backend) -> int:
    """The position of the last committed event."""
    async with backend.reading() as tx:
        position, is_behind = await events.head(tx)
    if is_behind:
        async with backend.transaction() as tx:
            await events.number_committed(tx)
            position, _ = await events.head(tx)
    return position


async def follow(backend: Backend, token: str, wanted: EventFilter) -> AsyncIterator[list[Event]]:
    """Yields the new events of each poll, until this process stops or the token is revoked."""
    seen = int(wanted.after or 0)
    while not backend.is_stopping:
        # Shielded: a client may disconnect at any time, and cancelling a query discards its connection.
        with CancelScope(shield=True):
            head = await latest(backend)
            found = await _between(backend, token, wanted, seen, head) if head > seen else Page([], None)
        yield found.items
        seen = int(found.next_cursor or max(head, seen))
        await asyncio.sleep(0 if found.next_cursor else _POLL_SECONDS)


async def _between(backend: Backend, token: str, wanted: EventFilter, seen: int, head: int) -> Page[Event]:
    """Authenticates again. A revocation or a change of unit is itself an event, so it applies at once."""
    async with backend.reading() as tx:
        if not (actor := await users.actor_by_token(tx, token_hash(token))):
            raise Unauthorized("This token is unknown or was revoked.")
        query = EventQuery(**dict(replace(wanted, after=str(seen))), limit=_BATCH)
        return await events.page(tx, actor, query, through=head)
