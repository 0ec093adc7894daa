from domain.access import Actor
from domain.events import Event, EventQuery
from domain.paging import Page
from services.backend import Tx
from store import events


async def record(
    tx: Tx, actor: str, type_: str, agent_id: str | None = None, unit: str | None = None, /, **data: object
) -> None:
    """Seen by whoever sees both the agent and the org unit, where they are given."""
    data = {"agent_id": agent_id, **data} if agent_id else data
    await events.add(
        tx, {"type": type_, "actor": actor, "agent_id": agent_id, "org_unit_id": unit, "data": data}
    )


async def page(tx: Tx, actor: Actor, query: EventQuery) -> Page[Event]:
    """Needs a real transaction: reading numbers the new events."""
    await events.number_committed(tx)
    return await events.page(tx, actor, query)
