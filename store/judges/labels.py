"""Labels. A row points to the result on which it was given, and its only text is the person's note."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.agents.definitions import ModelSettings
from domain.evaluations.evaluations import LISTED_KINDS
from domain.judges.labels import Judged, Label, NewLabel, Place
from domain.paging import Page, Paging
from domain.suites.checks import JUDGED_CHECKS
from store import schema
from store.agents.agents import of_own_agent
from store.base import Tx, among, fetch_all, fetch_page, from_stored, lock, visible
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results


def place_columns(*, primary_key: bool = False) -> list[sa.schema.SchemaItem]:
    """The row goes when its result does."""
    return [
        sa.Column("evaluation_id", sa.Text, nullable=False, primary_key=primary_key),
        sa.Column("sample", sa.Integer, nullable=False, primary_key=primary_key),
        sa.Column("check", sa.Integer, nullable=False, primary_key=primary_key),
        schema.text("answer_digest"),
        sa.ForeignKeyConstraint(
            ["evaluation_id", "sample"], [results.c.evaluation_id, results.c.sample], ondelete="CASCADE"
        ),
    ]


labels = sa.Table(
    "labels",
    schema.metadata,
    *place_columns(primary_key=True),
    sa.Column("author", sa.Text, primary_key=True),
    schema.agent(),
    sa.Column("meets", sa.Boolean, nullable=False),
    sa.Column("judge_meets", sa.Boolean, nullable=False),
    schema.text("note"),
    schema.seq(),
    schema.created(),
    sa.Index(None, "agent_id", "answer_digest"),
)

_c, _e, _r = labels.c, evaluations.c, results.c
_of_its_result = (_r.evaluation_id == _c.evaluation_id) & (_r.sample == _c.sample)
# By the text, as JSONB refuses the NUL that a tool call's arguments may hold.
_is_judged = sa.or_(*(_r.checks.cast(sa.Text).contains(f'"type":"{each}"') for each in JUDGED_CHECKS))


class Given(NamedTuple):
    """A label without its text."""

    evaluation_id: str
    sample: int
    check: int
    answer_digest: str
    author: str
    meets: bool
    judge_meets: bool

    @property
    def place(self) -> Place:
        return Place(self.evaluation_id, self.sample, self.check)


def evaluation_is_seen(actor: Actor) -> sa.ColumnElement[bool]:
    """`Evaluation.is_seen_by` as a filter."""
    is_open = _e.kind.in_(LISTED_KINDS) | ((_e.kind == "proposal") & of_own_agent(_e.agent_id, actor))
    return is_open | visible(_e.org_unit_id, actor)


def _seen(actor: Actor, agent_id: str, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
    """A label is seen by whoever sees its evaluation."""
    query = sa.select(*columns).join_from(labels, evaluations, _e.id == _c.evaluation_id)
    return query.where(_c.agent_id == agent_id, evaluation_is_seen(actor))


def _records(actor: Actor, agent_id: str) -> sa.Select[*tuple[Any, ...]]:
    return _seen(actor, agent_id, labels, sa.select(_r.name).where(_of_its_result).label("name"))


async def lock_and_count(tx: Tx, agent_id: str) -> int:
    await lock(tx, f"labels {agent_id}")
    return await tx.scalar(sa.select(sa.func.count()).where(_c.agent_id == agent_id)) or 0


async def put(tx: Tx, agent_id: str, author: str, judged: Judged, new: NewLabel) -> None:
    """A person has one mind about an answer, so their labels of it in other evaluations follow."""
    whose = {"agent_id": agent_id, "author": author, "answer_digest": judged.answer_digest}
    await tx.execute(sa.update(labels).filter_by(**whose).values(meets=new.meets))
    query = insert(labels).values(
        **whose, **judged.place._asdict(), **new.model_dump(), judge_meets=judged.judge_meets
    )
    changes = {name: query.excluded[name] for name in ("note", "seq", "created_at")}
    await tx.execute(query.on_conflict_do_update(constraint=labels.primary_key, set_=changes))


async def remove(tx: Tx, agent_id: str, author: str, answer_digest: str) -> bool:
    query = sa.delete(labels).filter_by(agent_id=agent_id, author=author, answer_digest=answer_digest)
    return bool((await tx.execute(query)).rowcount)


async def of_answers(tx: Tx, actor: Actor, agent_id: str, digests: Collection[str]) -> list[Label]:
    query = _records(actor, agent_id).where(among(_c.answer_digest, list(digests)))
    return await fetch_all(tx, Label, query.order_by(_c.seq))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Label]:
    return await fetch_page(tx, Label, _records(actor, agent_id), _c.seq, paging)


async def given(tx: Tx, actor: Actor, agent_id: str) -> list[Given]:
    """Oldest first."""
    query = _seen(actor, agent_id, *(_c[name] for name in Given._fields))
    return [Given(*row) for row in await tx.execute(query.order_by(_c.seq))]


async def judges_of(tx: Tx, evaluation_ids: Collection[str]) -> dict[str, tuple[ModelSettings, str | None]]:
    """By evaluation: the judge's settings and digest."""
    query = sa.select(_e.id, _e.judge, _e.judge_digest).where(among(_e.id, list(evaluation_ids)))
    return {
        row.id: (from_stored(ModelSettings, row.judge), row.judge_digest) for row in await tx.execute(query)
    }


async def any_judged(tx: Tx, evaluation_ids: Sequence[str]) -> bool:
    return bool(
        await tx.scalar(sa.exists().where(among(_r.evaluation_id, evaluation_ids), _is_judged).select())
    )


async def maybe_labelled(tx: Tx, agent_id: str, evaluation_id: str) -> list[int]:
    """The samples whose answer's text has a label somewhere. Only their digests tell for sure."""
    # Matched here: with stale statistics the planner would compare each result with each label.
    hashed = sa.func.hashtextextended(_r.answer, 0)
    of_label = sa.select(hashed).where(_of_its_result).scalar_subquery()
    known = set(await tx.scalars(sa.select(of_label).select_from(labels).where(_c.agent_id == agent_id)))
    query = sa.select(sa.func.array_agg(_r.sample), sa.func.array_agg(hashed))
    samples, hashes = (await tx.execute(query.where(_r.evaluation_id == evaluation_id, _is_judged))).one()
    return sorted(sample for sample, each in zip(samples or (), hashes or (), strict=True) if each in known)


async def shuffled(tx: Tx, evaluation_id: str, seed: str, start: int, most: int) -> list[tuple[int, int]]:
    """The judged samples in a fixed random order, from the key `start`: each one's key, and its number."""
    hashed = sa.func.hashtextextended(
        sa.literal(seed, sa.Text) + _r.sample.cast(sa.Text), 0, type_=sa.BigInteger
    )
    key = hashed.bitwise_and(sa.literal(2**40 - 1, sa.BigInteger))
    query = sa.select(key.label("key"), _r.sample).where(
        _r.evaluation_id == evaluation_id, _is_judged, key >= sa.literal(start, sa.BigInteger)
    )
    return [(row.key, row.sample) for row in await tx.execute(query.order_by("key").limit(most))]
