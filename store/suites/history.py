"""Each save of an agent's suite. Subsets and unsaved suites are revisions too, but are not listed here.

A row holds no text of a case, not even a name: that is in `cases` alone.
"""

import sqlalchemy as sa

from domain.paging import Page, Paging
from domain.suites.history import Revision
from store import schema
from store.base import Tx, fetch_first, fetch_page
from store.suites.suites import revisions

history = sa.Table(
    "suite_history",
    schema.metadata,
    schema.agent(primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    schema.text("revision"),
    schema.text("action", nullable=True),
    sa.Column("restored_from", sa.Integer),
    schema.counter("added"),
    schema.counter("changed"),
    schema.counter("removed"),
    schema.text("author"),
    schema.created(),
    sa.ForeignKeyConstraint(["agent_id", "revision"], [revisions.c.agent_id, revisions.c.revision]),
)

_c = history.c
_saves = sa.select(history, revisions.c.size, revisions.c.skipped_checks).join(revisions)


async def add(tx: Tx, agent_id: str, values: dict[str, object]) -> int:
    """Returns its number. The caller holds the agent's lock."""
    last = sa.select(sa.func.coalesce(sa.func.max(_c.number), 0)).where(_c.agent_id == agent_id)
    query = sa.insert(history).values(agent_id=agent_id, number=last.scalar_subquery() + 1, **values)
    number: int = (await tx.execute(query.returning(_c.number))).scalar_one()
    return number


async def page(tx: Tx, agent_id: str, paging: Paging) -> Page[Revision]:
    return await fetch_page(tx, Revision, _saves.where(_c.agent_id == agent_id), _c.number, paging)


async def latest(tx: Tx, agent_id: str, **equal: object) -> Revision | None:
    query = _saves.where(_c.agent_id == agent_id, *(_c[name] == value for name, value in equal.items()))
    return await fetch_first(tx, Revision, query.order_by(_c.number.desc()).limit(1))
