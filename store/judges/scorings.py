"""Scorings, and the grade that each got for each answer. The judge's reasons are not kept."""

from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from domain.access.actors import Actor
from domain.agents.definitions import ModelSettings
from domain.judges.labels import Place
from domain.judges.scorings import ScoredAnswer, Scoring
from domain.paging import Page, Paging
from store import schema
from store.agents.agents import of_own_agent
from store.base import Tx, fetch_page, from_stored, visible
from store.evaluations import usage
from store.evaluations.evaluations import evaluations
from store.jobs import JobTable, job_columns
from store.judges.labels import evaluation_is_seen, place_columns

scorings = sa.Table(
    "scorings",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    schema.json("judge"),
    schema.text("judge_digest", nullable=True),
    *map(schema.counter, ("total", "graded", "errors")),
    sa.Index(None, "agent_id", "seq"),
)

grades = sa.Table(
    "scoring_grades",
    schema.metadata,
    sa.Column("scoring_id", sa.Text, sa.ForeignKey("scorings.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    *place_columns(),
    # Both are NULL until the judge has been asked.
    sa.Column("meets", sa.Boolean),
    schema.text("error", nullable=True),
    sa.Index(None, "evaluation_id", "sample"),
)

_c, _g = scorings.c, grades.c
_records = sa.select(scorings, usage.totals(usage.by_evaluation.c.evaluation_id == _c.id)[0])
_is_pending = _g.meets.is_(None) & _g.error.is_(None)
table = JobTable(Scoring, scorings, _records)


class Scored(NamedTuple):
    judge: ModelSettings
    judge_digest: str
    grades: list[tuple[str, bool | None]]
    """Each answer's digest, and None for an error."""


def _shared_with(actor: Actor, agent_id: str) -> sa.ColumnElement[bool]:
    return (_c.agent_id == agent_id) & (visible(_c.org_unit_id, actor) | of_own_agent(_c.agent_id, actor))


def _seen(actor: Actor, agent_id: str) -> sa.ColumnElement[bool]:
    """Its counts and its error tell of every answer that it asks about, so the actor must see them all."""
    asked = sa.select(_g.position).join(evaluations, evaluations.c.id == _g.evaluation_id)
    hidden = asked.where(_g.scoring_id == _c.id, ~evaluation_is_seen(actor))
    return _shared_with(actor, agent_id) & ~hidden.exists()


def _pending(task: ScoredAnswer) -> sa.ColumnElement[bool]:
    return (_g.scoring_id == task.scoring_id) & (_g.position == task.position) & _is_pending


async def is_seen(tx: Tx, actor: Actor, scoring: Scoring) -> bool:
    return bool(await tx.scalar(sa.select(_c.id).where(_c.id == scoring.id, _seen(actor, scoring.agent_id))))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Scoring]:
    return await fetch_page(tx, Scoring, _records.where(_seen(actor, agent_id)), _c.seq, paging)


async def add_answers(tx: Tx, scoring_id: str, places: Mapping[str, Place]) -> None:
    rows = [
        {"scoring_id": scoring_id, "position": position, "answer_digest": answer, **place._asdict()}
        for position, (answer, place) in enumerate(places.items())
    ]
    if rows:
        await tx.execute(sa.insert(grades), rows)


async def pending_place(tx: Tx, task: ScoredAnswer) -> Place | None:
    row = (await tx.execute(sa.select(*(_g[name] for name in Place._fields)).where(_pending(task)))).first()
    return Place(*row) if row else None


async def save_grade(tx: Tx, task: ScoredAnswer, meets: bool | None, error: str | None) -> None:
    if (await tx.execute(sa.update(grades).where(_pending(task)).values(meets=meets, error=error))).rowcount:
        count = _c.errors if meets is None else _c.graded
        await tx.execute(sa.update(scorings).where(_c.id == task.scoring_id).values({count: count + 1}))


async def first_error(tx: Tx, scoring_id: str) -> str | None:
    query = sa.select(_g.error).where(_g.scoring_id == scoring_id, _g.error.is_not(None))
    error: str | None = await tx.scalar(query.order_by(_g.position).limit(1))
    return error


async def scored(tx: Tx, actor: Actor, agent_id: str) -> list[Scored]:
    """Oldest first. The caller keeps only the grades of answers whose labels the actor sees."""
    query = sa.select(
        _c.judge,
        _c.judge_digest,
        sa.func.array_agg(_g.answer_digest).label("answers"),
        sa.func.array_agg(_g.meets).label("meets"),
    )
    query = query.join_from(scorings, grades).where(_shared_with(actor, agent_id), ~_is_pending)
    return [
        Scored(
            from_stored(ModelSettings, row.judge),
            row.judge_digest,
            list(zip(row.answers, row.meets, strict=True)),
        )
        for row in await tx.execute(query.group_by(_c.id).order_by(_c.seq))
    ]
