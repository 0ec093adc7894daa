"""The retention that an admin has set, and what has outlived it."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.forgetting.retention import Retention
from domain.runs.runs import RunSource
from store import schema
from store.base import Tx, fetch_all
from store.evaluations.evaluations import evaluations
from store.forgetting.deleting import evaluation_is_in_use
from store.outbox import outbox
from store.runs.runs import runs

# A row for each setting that an admin has made.
retention = sa.Table(
    "retention", schema.metadata, sa.Column("name", sa.Text, primary_key=True), sa.Column("days", sa.Integer)
)

_r, _e = runs.c, evaluations.c


async def get(tx: Tx) -> Retention:
    days = sa.func.coalesce(sa.func.json_object_agg(*retention.c), sa.func.json_build_object(), type_=sa.JSON)
    return (await fetch_all(tx, Retention, sa.select(days.label("details"))))[0]


async def put(tx: Tx, name: str, days: int | None) -> None:
    query = insert(retention).values(name=name, days=days)
    await tx.execute(query.on_conflict_do_update(index_elements=["name"], set_={"days": days}))


async def old_runs(tx: Tx, source: RunSource, days: int, most: int) -> list[str]:
    """A delegated run goes with its parent, and a trajectory case's with its evaluation."""
    # A sender's clock could have traffic deleted at once, or never.
    since = _r.arrived_at if source == "traffic" else _r.created_at
    query = sa.select(_r.id).where(
        # Written out, so that a prepared statement can use the partial index.
        _r.source == sa.literal(source, literal_execute=True),
        since < sa.func.now() - timedelta(days=days),
        _r.listed,
        _r.parent_id.is_(None),
        _r.status != "running",
        ~sa.exists().where(outbox.c.record_id == _r.id),
    )
    return list(await tx.scalars(query.order_by(since).limit(most)))


async def old_evaluations(tx: Tx, days: int, most: int) -> list[str]:
    is_old = _e.finished_at < sa.func.now() - timedelta(days=days)
    query = sa.select(_e.id).where(_e.deleted_at.is_(None), is_old, ~evaluation_is_in_use)
    return list(await tx.scalars(query.order_by(_e.finished_at).limit(most)))
