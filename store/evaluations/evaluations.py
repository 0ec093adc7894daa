from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    Table,
    bindparam,
    case,
    func,
    select,
    update,
)

from domain.agents.variants import Variant
from domain.evaluations.evaluations import LISTED_KINDS, Evaluation, EvaluationQuery
from domain.evaluations.results import Result
from domain.evaluations.usage import Usage
from domain.jobs import WaitingOn
from domain.paging import Page
from store.base import (
    Tx,
    agent_column,
    counter_column,
    created_column,
    fetch_all,
    fetch_page,
    from_stored,
    json_column,
    metadata,
    text_column,
    time_column,
)
from store.evaluations.usage import add_cost, usage_columns, usage_json
from store.jobs import JobTable, job_columns

_COUNTS = ("passed", "failed", "errors", "empty", "cut_off")

evaluations = Table(
    "evaluations",
    metadata,
    *job_columns(),
    agent_column(),
    Column("agent_version", Integer),
    text_column("kind"),
    text_column("parent_id", nullable=True),
    json_column("variant"),
    text_column("provider", nullable=True),
    text_column("model", nullable=True),
    json_column("judge"),
    text_column("suite_revision"),
    text_column("comparable_key", nullable=True),
    text_column("comparison_id", nullable=True),
    Column("repeats", Integer, nullable=False),
    Column("concurrency", Integer),
    Column("reuse", Boolean, nullable=False),
    Column("confirm", Boolean, nullable=False),
    *map(counter_column, ("cases", "skipped_checks", "total", *_COUNTS)),
    *usage_columns(),
    json_column("interval", nullable=True),
    created_column("progress_at"),
    text_column("stalled_on", nullable=True),
    time_column("stalled_until"),
    Index(None, "agent_id", "seq"),
    Index(None, "parent_id"),
)

_c = evaluations.c
_stalled = (
    (_c.status == "running")
    & (_c.stalled_until > func.now())
    & (_c.progress_at < func.now() - timedelta(seconds=1))
)
records = select(
    *(column for column in _c if column.name != "variant"),
    usage_json(evaluations).label("usage"),
    case((_stalled, _c.stalled_on)).label("waiting_on"),
)
table = JobTable(Evaluation, evaluations, records)
_advance = (
    update(evaluations)
    .where(_c.id == bindparam("evaluation"))
    .values({name: _c[name] + bindparam(f"more_{name}") for name in _COUNTS})
    .values(
        {
            name: _c[name] + bindparam(f"more_{name}", type_=BigInteger)
            for name in ("calls", "input_tokens", "output_tokens")
        }
    )
    .values(cost=add_cost(_c.cost, bindparam("more_cost", type_=Float)), progress_at=func.now())
)


async def add(tx: Tx, evaluation: Evaluation, variant: Variant, parent_id: str | None) -> None:
    await table.add(tx, evaluation, {"variant": variant, "parent_id": parent_id})


async def variant_of(tx: Tx, evaluation_id: str) -> Variant:
    return from_stored(Variant, await tx.scalar(select(_c.variant).where(_c.id == evaluation_id)))


async def page(tx: Tx, agent_id: str, query: EvaluationQuery) -> Page[Evaluation]:
    found = records.where(_c.agent_id == agent_id, _c.kind.in_(LISTED_KINDS))
    if query.version:
        found = found.where(_c.agent_version == query.version)
    return await fetch_page(tx, Evaluation, found, _c.seq, query)


async def children(tx: Tx, parent_id: str) -> list[Evaluation]:
    return await fetch_all(tx, Evaluation, records.where(_c.parent_id == parent_id).order_by(_c.seq))


async def set_variant(tx: Tx, evaluation_id: str, variant: Variant) -> None:
    await tx.execute(update(evaluations).where(_c.id == evaluation_id).values(variant=variant))


async def stall(tx: Tx, evaluation_id: str, cause: WaitingOn, duration: timedelta) -> None:
    query = update(evaluations).where(_c.id == evaluation_id)
    await tx.execute(query.values(stalled_on=cause, stalled_until=func.now() + duration))


async def advance(tx: Tx, evaluation_id: str, graded: Sequence[Result]) -> None:
    statuses, defects = [each.status for each in graded], [each.defect for each in graded]
    counts = {
        "passed": statuses.count("passed"),
        "failed": statuses.count("failed"),
        "errors": statuses.count("error"),
        "empty": defects.count("empty"),
        "cut_off": defects.count("cut_off"),
        **sum((each.usage for each in graded), Usage()).model_dump(),
    }
    more = {f"more_{name}": count for name, count in counts.items()}
    await tx.execute(_advance, {"evaluation": evaluation_id} | more)
