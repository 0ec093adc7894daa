from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from domain.agents.variants import Variant
from domain.evaluations.evaluations import LISTED_KINDS, Evaluation, EvaluationQuery
from domain.evaluations.results import Result
from domain.paging import Page
from store import schema, waits
from store.base import Tx, fetch_all, fetch_page, from_stored
from store.evaluations import usage
from store.jobs import JobTable, job_columns

_COUNTS = ("passed", "failed", "errors", "empty", "cut_off")

evaluations = sa.Table(
    "evaluations",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    sa.Column("agent_version", sa.Integer),
    schema.text("kind"),
    schema.text("parent_id", nullable=True),
    schema.json("variant"),
    schema.text("provider", nullable=True),
    schema.text("model", nullable=True),
    schema.json("target", nullable=True),
    schema.json("judge"),
    schema.text("judge_digest", nullable=True),
    schema.text("suite_revision"),
    schema.text("comparable_key", nullable=True),
    *(schema.text(name, nullable=True) for name in ("comparison_id", "drift_check_id", "wording_seed")),
    sa.Column("experiment", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("is_baseline", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("repeats", sa.Integer, nullable=False),
    sa.Column("concurrency", sa.Integer),
    sa.Column("reuse", sa.Boolean, nullable=False),
    sa.Column("confirm", sa.Boolean, nullable=False),
    *map(schema.counter, ("cases", "skipped_checks", "total", *_COUNTS)),
    schema.json("interval", nullable=True),
    schema.json("pass_k", nullable=True),
    schema.json("by_tag", nullable=True),
    schema.created("progress_at"),
    schema.time("deleted_at"),
    sa.Index(None, "agent_id", "seq"),
    sa.Index(None, "finished_at", postgresql_where=sa.text("deleted_at IS NULL")),
    sa.Index(None, "parent_id"),
)

_c = evaluations.c
_stalled = (_c.status == "running") & (_c.progress_at < sa.func.now() - timedelta(seconds=1))
records = sa.select(
    *(column for column in _c if column.name not in ("variant", "by_tag")),
    *usage.totals(usage.by_evaluation.c.evaluation_id == _c.id),
    sa.case((_stalled, waits.cause_of(_c.id))).label("waiting_on"),
)
table = JobTable(Evaluation, evaluations, records)
_advance = (
    sa.update(evaluations)
    .where(_c.id == sa.bindparam("evaluation"))
    .values({name: _c[name] + sa.bindparam(f"more_{name}") for name in _COUNTS})
    .values(progress_at=sa.func.now())
)


async def add(tx: Tx, evaluation: Evaluation, variant: Variant, parent_id: str | None) -> None:
    await table.add(tx, evaluation, {"variant": variant, "parent_id": parent_id})


async def variant_of(tx: Tx, evaluation_id: str) -> Variant:
    return from_stored(Variant, await tx.scalar(sa.select(_c.variant).where(_c.id == evaluation_id)))


async def page(tx: Tx, agent_id: str, query: EvaluationQuery) -> Page[Evaluation]:
    found = records.where(_c.agent_id == agent_id, _c.kind.in_(LISTED_KINDS), _c.deleted_at.is_(None))
    if query.version:
        found = found.where(_c.agent_version == query.version)
    if query.standalone:
        found = found.where(_c.parent_id.is_(None))
    return await fetch_page(tx, Evaluation, found, _c.seq, query)


async def children(tx: Tx, parent_id: str) -> list[Evaluation]:
    return await fetch_all(tx, Evaluation, records.where(_c.parent_id == parent_id).order_by(_c.seq))


async def on_other_suites(tx: Tx, agent_id: str, version: int | None, revision: str | None) -> list[str]:
    """The ids of the evaluations in which a version answered another revision than this, oldest first."""
    query = sa.select(_c.id).where(_c.agent_id == agent_id, _c.agent_version == version)
    query = query.where(_c.suite_revision.is_distinct_from(revision), _c.kind != "external")
    return list(await tx.scalars(query.where(_c.target.is_(None)).order_by(_c.seq)))


async def set_variant(tx: Tx, evaluation_id: str, variant: Variant) -> None:
    await tx.execute(sa.update(evaluations).where(_c.id == evaluation_id).values(variant=variant))


async def advance(tx: Tx, evaluation_id: str, graded: Sequence[Result]) -> None:
    statuses, defects = [each.status for each in graded], [each.defect for each in graded]
    counts = {
        "passed": statuses.count("passed"),
        "failed": statuses.count("failed"),
        "errors": statuses.count("error"),
        "empty": defects.count("empty"),
        "cut_off": defects.count("cut_off"),
    }
    more = {f"more_{name}": count for name, count in counts.items()}
    await tx.execute(_advance, {"evaluation": evaluation_id} | more)
