"""Feedback is kept on its run. Until that has arrived, it waits here under the id that the run will have."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from store import schema
from store.base import Tx, among
from store.runs.runs import runs

early = sa.Table(
    "early_feedback",
    schema.metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("good", sa.Boolean, nullable=False),
    schema.text("comment", nullable=True),
    schema.created(),
    sa.Index(None, "created_at"),
)


async def put(tx: Tx, run_id: str, good: bool, comment: str | None) -> bool:
    """False if there is no such run."""
    query = sa.update(runs).where(runs.c.id == run_id).values(good=good, comment=comment)
    return bool((await tx.execute(query)).rowcount)


async def keep(tx: Tx, run_id: str, good: bool, comment: str | None) -> None:
    values = {"good": good, "comment": comment, "created_at": sa.func.now()}
    query = insert(early).values(run_id=run_id, **values)
    await tx.execute(query.on_conflict_do_update(index_elements=["run_id"], set_=values))


async def move_to_runs(tx: Tx, run_ids: Sequence[str]) -> None:
    moved = sa.delete(early).where(among(early.c.run_id, run_ids)).returning(early).cte()
    query = sa.update(runs).where(runs.c.id == moved.c.run_id, among(runs.c.id, run_ids))
    await tx.execute(query.values(good=moved.c.good, comment=moved.c.comment))


async def drop_older(tx: Tx, age: timedelta) -> None:
    await tx.execute(sa.delete(early).where(early.c.created_at < sa.func.now() - age))
