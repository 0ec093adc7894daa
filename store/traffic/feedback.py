"""Feedback is kept on its run. Until that has arrived, it waits here under the id that the run will have."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.traffic.traffic import Rated
from store import schema
from store.base import Tx, among, fetch_all, fetch_first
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
_RATED = [column for column in runs.c if column.name in Rated.model_fields]


async def put(tx: Tx, run_id: str, good: bool, comment: str | None) -> Rated | None:
    """None if there is no such run."""
    before = (
        sa.select(runs.c.id, runs.c.good)
        .where(runs.c.id == run_id)
        .with_for_update(key_share=True)
        .subquery()
    )
    query = sa.update(runs).where(runs.c.id == before.c.id).values(_changes(runs, good, comment))
    is_news = runs.c.listed & before.c.good.is_distinct_from(good)
    return await fetch_first(tx, Rated, query.returning(*_RATED, is_news.label("is_news")))


async def keep(tx: Tx, run_id: str, good: bool, comment: str | None) -> str | None:
    """Returns the comment as it is stored."""
    changes = _changes(early, good, comment) | {"created_at": sa.func.now()}
    query = insert(early).values(run_id=run_id, good=good, comment=comment or None)
    query = query.on_conflict_do_update(index_elements=["run_id"], set_=changes)
    stored: str | None = await tx.scalar(query.returning(early.c.comment))
    return stored


def _changes(table: sa.Table, good: bool, comment: str | None) -> dict[str, object]:
    """A comment explains its rating, so it stays when that rating comes again without one."""
    kept = sa.case((table.c.good == good, table.c.comment))
    return {"good": good, "comment": kept if comment is None else comment or None}


async def pass_on(tx: Tx, heirs: Mapping[str, str]) -> None:
    """Has the feedback of runs that are about to go wait for their heirs, unless those have their own."""
    query = sa.select(runs.c.id, runs.c.good, runs.c.comment).where(runs.c.good.is_not(None))
    rated = {
        row.id: row for row in await tx.execute(query.where(among(runs.c.id, [*heirs, *heirs.values()])))
    }
    if rows := [
        {"run_id": heir, "good": rated[id_].good, "comment": rated[id_].comment}
        for id_, heir in heirs.items()
        if id_ in rated and (heir == id_ or heir not in rated)
    ]:
        await tx.execute(insert(early).on_conflict_do_nothing(), rows)


async def move_to_runs(tx: Tx, run_ids: Sequence[str]) -> list[Rated]:
    moved = sa.delete(early).where(among(early.c.run_id, run_ids)).returning(early).cte()
    query = sa.update(runs).where(runs.c.id == moved.c.run_id, among(runs.c.id, run_ids))
    query = query.values(good=moved.c.good, comment=moved.c.comment)
    return await fetch_all(tx, Rated, query.returning(*_RATED, runs.c.listed.label("is_news")))


async def drop_older(tx: Tx, age: timedelta) -> None:
    await tx.execute(sa.delete(early).where(early.c.created_at < sa.func.now() - age))
