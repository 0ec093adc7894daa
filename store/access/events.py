"""The journal.

Transactions commit out of order, so a number taken at the insert would let a reader pass an event that
commits later. Events get their position only once they are committed, from one reader at a time.
"""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from domain.access.actors import Actor
from domain.access.events import ADMINS_ONLY, Event, EventQuery
from domain.paging import Page, Paging
from store import schema
from store.agents.agents import agents, of_own_agent, of_visible_agent
from store.base import Tx, among, fetch_page, lock, visible

events = sa.Table(
    "events",
    schema.metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("position", sa.BigInteger, unique=True),
    schema.text("type"),
    schema.text("actor"),
    schema.text("agent_id", nullable=True),
    schema.unit(),
    schema.json("data"),
    schema.created(),
    # Who may see `before` and `after` in `data`.
    schema.text("values_unit_id", nullable=True),
    sa.Index(None, "agent_id", "position"),
    # A search whose matches are all old passes the newer events in this index, without reading their rows.
    sa.Index(
        "ix_events_search",
        "position",
        "created_at",
        "actor",
        "type",
        postgresql_ops={"type": "text_pattern_ops"},
    ),
    sa.Index(None, "actor", "position", "created_at"),
    sa.Index(None, "type", "position", postgresql_ops={"type": "text_pattern_ops"}),
    sa.Index("ix_events_unnumbered", "id", postgresql_where=sa.text("position IS NULL")),
)

_PROPOSALS = "^agent[.](definition[.]|improvement[.]|verdict[.]proposal$)"
_without_values = (
    events.c.data.cast(JSONB).op("-")(sa.literal_column("'{before,after}'::text[]")).cast(sa.JSON)
)

last_position = (
    sa.select(sa.func.coalesce(sa.func.max(events.c.position), 0)).correlate(None).scalar_subquery()
)
_head = sa.select(last_position, sa.select(events.c.id).where(events.c.position.is_(None)).exists())


async def add(
    tx: Tx,
    actor: str,
    type_: str,
    agent_id: str | None,
    unit: str | None,
    values_unit: str | None,
    data: dict[str, object],
) -> None:
    seen_by = {"agent_id": agent_id, "org_unit_id": unit, "values_unit_id": values_unit}
    await tx.execute(sa.insert(events), {"type": type_, "actor": actor, "data": data, **seen_by})


async def number_committed(tx: Tx) -> None:
    await lock(tx, "events")
    rank = sa.func.row_number().over(order_by=events.c.id).label("rank")
    fresh = sa.select(events.c.id, rank).where(events.c.position.is_(None)).subquery()
    await tx.execute(
        sa.update(events).where(events.c.id == fresh.c.id).values(position=last_position + fresh.c.rank)
    )


async def head(tx: Tx) -> tuple[int, bool]:
    """The last position, and whether committed events still wait for theirs."""
    position, is_behind = (await tx.execute(_head)).one()
    return position, is_behind


async def before_recent(tx: Tx, after: int, age: timedelta) -> int:
    """The position just before the first later event that is younger than `age`, or else the last."""
    is_recent = (events.c.position > after) & (events.c.created_at > sa.func.now() - age)
    before = sa.func.coalesce(sa.func.min(events.c.position) - 1, last_position)
    return int(await tx.scalar(sa.select(before).where(is_recent)) or 0)


async def page(tx: Tx, actor: Actor, query: EventQuery, through: int | None = None) -> Page[Event]:
    data = sa.case((visible(events.c.values_unit_id, actor), events.c.data), else_=_without_values)
    shown = events.c["type", "actor", "agent_id", "created_at"]
    found = sa.select(*shown, data.label("data"), sa.cast(events.c.position, sa.Text).label("cursor")).where(
        events.c.position.is_not(None) if through is None else events.c.position <= through
    )
    if actor.role != "admin":
        # Like the proposal itself, its events are also visible to the agent's owners.
        decides = events.c.type.regexp_match(_PROPOSALS) & of_own_agent(events.c.agent_id, actor)
        found = found.where(visible(events.c.org_unit_id, actor) | decides)
        found = found.where(of_visible_agent(events.c.agent_id, actor))
        found = found.where(*(~events.c.type.startswith(prefix) for prefix in ADMINS_ONLY))
        if query.after is None and not query.agent_id:
            # As a list, so that someone who sees few agents is served from their index.
            seen = await tx.scalars(sa.select(agents.c.id).where(visible(agents.c.org_unit_id, actor)))
            found = found.where(events.c.agent_id.is_(None) | among(events.c.agent_id, list(seen)))
    if query.agent_id:
        found = found.where(events.c.agent_id == query.agent_id)
    if query.type:
        found = found.where(events.c.type.startswith(query.type, autoescape=True))
    if query.actor:
        found = found.where(events.c.actor == query.actor)
    if query.since:
        found = found.where(events.c.created_at >= query.since)
    if query.until:
        found = found.where(events.c.created_at <= query.until)
    if query.after is None and (query.actor or query.type or query.since or query.until):
        # The planner expects matches to be spread evenly, and would read row after row to reach old ones.
        # A second key, which changes no order, leaves it only the indexes that have that key too.
        await tx.execute(sa.text("SET LOCAL enable_incremental_sort = off"))
        found = found.order_by(events.c.position.desc(), events.c.created_at.desc())
    paging = Paging(limit=query.limit, cursor=query.cursor or query.after)
    return await fetch_page(tx, Event, found, events.c.position, paging, ascending=query.after is not None)
