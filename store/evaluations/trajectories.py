"""Queries across results and the runs behind them."""

from collections.abc import Sequence

from sqlalchemy import select

from store.base import Tx, among
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.runs.runs import runs

_r = results.c
_awaited = select(_r.run_id).where(_r.run_id.is_not(None), _r.status.is_(None), _r.answer.is_(None))


async def awaited_by(tx: Tx, evaluation_id: str) -> list[str]:
    return list(await tx.scalars(_awaited.where(_r.evaluation_id == evaluation_id)))


async def awaited_among(tx: Tx, run_ids: Sequence[str]) -> set[str]:
    """The runs whose workspaces an evaluation has yet to inspect."""
    query = _awaited.join(evaluations).join(runs, runs.c.id == _r.run_id).where(among(_r.run_id, run_ids))
    query = query.where(evaluations.c.status == "running", runs.c.status != "cancelled")
    return set(await tx.scalars(query))


async def delegated_by(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    query = select(runs.c.id).where(among(runs.c.parent_id, run_ids))
    return list(await tx.scalars(query.order_by(runs.c.seq)))
