"""The workflow histories that are to be deleted. A row commits with the deletion that calls for it."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.base import Record
from domain.jobs import OutboxEntry
from store import schema
from store.base import Tx, among, fetch_all, fetch_first
from store.outbox import outbox

queue = sa.Table(
    "histories_to_delete",
    schema.metadata,
    sa.Column("workflow_id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, primary_key=True),
    schema.json("restart", nullable=True),
    schema.time("asked_at"),
    schema.created("tried_at"),
    schema.created(),
    sa.Index(None, "tried_at"),
)

_c = queue.c
_ASKED_AGAIN_AFTER = timedelta(minutes=2)


class History(Record):
    workflow_id: str
    run_id: str = ""
    """Temporal's. Empty for all the runs of the workflow and of its parts, once it has closed."""
    restart: OutboxEntry | None = None
    """For a workflow that has to go on, with a new history."""
    is_asked_for: bool = False


def _is(history: History) -> sa.ColumnElement[bool]:
    return (_c.workflow_id == history.workflow_id) & (_c.run_id == history.run_id)


async def add(tx: Tx, histories: Iterable[History]) -> None:
    if rows := [each.model_dump(exclude={"is_asked_for"}) for each in histories if each.workflow_id]:
        await tx.execute(insert(queue).on_conflict_do_nothing(), rows)


async def take(tx: Tx, most: int) -> list[History]:
    """Those that were tried longest ago, so that one which is stuck holds up no other."""
    due = sa.select(_c.workflow_id, _c.run_id).order_by(_c.tried_at).limit(most)
    key = sa.tuple_(_c.workflow_id, _c.run_id)
    query = sa.update(queue).where(key.in_(due.with_for_update(skip_locked=True)))
    is_asked_for = sa.func.coalesce(_c.asked_at > sa.func.now() - _ASKED_AGAIN_AFTER, False)
    query = query.values(tried_at=sa.func.now())
    return await fetch_all(tx, History, query.returning(queue, is_asked_for.label("is_asked_for")))


async def mark_asked(tx: Tx, history: History) -> None:
    await tx.execute(sa.update(queue).where(_is(history)).values(asked_at=sa.func.now()))


async def remove(tx: Tx, history: History) -> None:
    await tx.execute(sa.delete(queue).where(_is(history)))


async def queued_for(tx: Tx, job: sa.Table, job_id: str) -> int:
    """How many of those that were added since a job began are still there."""
    began = sa.select(job.c.created_at).where(job.c.id == job_id).scalar_subquery()
    return await tx.scalar(sa.select(sa.func.count()).where(_c.created_at >= began)) or 0


async def entry_of(tx: Tx, workflow_id: str) -> OutboxEntry | None:
    return await fetch_first(tx, OutboxEntry, sa.select(outbox).where(outbox.c.workflow_id == workflow_id))


async def put_back(tx: Tx, entry: OutboxEntry) -> None:
    await tx.execute(insert(outbox).on_conflict_do_nothing(), entry.model_dump())


async def with_workflows(tx: Tx, record_ids: Sequence[str]) -> list[str]:
    """Those of the records whose workflows have yet to close."""
    return list(await tx.scalars(sa.select(outbox.c.record_id).where(among(outbox.c.record_id, record_ids))))
