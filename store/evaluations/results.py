from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.dialects.postgresql import JSONB, distinct_on, insert

from domain.evaluations.results import Result, ResultQuery
from domain.messages import Message, encode
from domain.paging import Page
from store import schema
from store.base import Tx, among, fetch_all, fetch_page
from store.evaluations.evaluations import evaluations
from store.suites.suites import cases

results = sa.Table(
    "results",
    schema.metadata,
    sa.Column("evaluation_id", sa.Text, sa.ForeignKey("evaluations.id"), primary_key=True),
    sa.Column("sample", sa.Integer, primary_key=True),
    sa.Column("case_id", sa.BigInteger, nullable=False),
    schema.text("name"),
    sa.Column("repeat", sa.Integer, nullable=False),
    schema.text("status", nullable=True),
    schema.text("answer", nullable=True),
    schema.added_json("tool_calls", "[]"),
    schema.added_json("conversation", "[]"),
    schema.json("missed"),
    schema.json("unexpected"),
    schema.json("checks"),
    schema.text("error", nullable=True),
    schema.json("details", nullable=True),
    schema.text("finish_reason", nullable=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("latency_ms", sa.Integer),
    sa.Column("cost", sa.Float),
    sa.Column("reused", sa.Boolean, nullable=False),
    schema.text("run_id", nullable=True),
    schema.json("usage"),
    schema.text("request_digest", nullable=True),
    schema.text("judge_digest", nullable=True),
    schema.seq(),
    sa.Index(None, "request_digest"),
    sa.Index(None, "run_id", postgresql_where=sa.text("run_id IS NOT NULL")),
)

_c = results.c
_FIELDS = [*Result.model_fields, "details"]
# One JSON parameter for the whole batch: one prepared statement, and no work in Python for each column.
_batch = (
    sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), sa.JSON))
    .table_valued(*(sa.column(name, _c[name].type) for name in _FIELDS))
    .render_derived(with_types=True)
)
_insert = insert(results).from_select(
    ["evaluation_id", *_FIELDS], sa.select(sa.bindparam("evaluation", type_=sa.Text), _batch)
)
_save = _insert.on_conflict_do_update(
    index_elements=["evaluation_id", "sample"],
    set_={name: _insert.excluded[name] for name in _FIELDS},
    where=_c.status.is_(None),
).returning(_c.sample)


async def save(tx: Tx, evaluation_id: str, batch: Sequence[Result]) -> list[Result]:
    """Returns those that were stored: a sample that is already graded keeps its result."""
    by_sample = {result.sample: result for result in batch}
    rows = to_json([_row(result) for result in by_sample.values()]).decode()
    return [by_sample[each] for each in await tx.scalars(_save, {"evaluation": evaluation_id, "rows": rows})]


def _row(result: Result) -> dict[str, object]:
    texts = [result.error, *(check.reason for check in result.checks if not check.passed)]
    if not any(isinstance(text, Message) for text in texts):
        return vars(result)
    checks = [vars(check) | {"reason": encode(check.reason)} for check in result.checks]
    return vars(result) | {"details": {"error": encode(result.error), "checks": checks}}


async def by_samples(tx: Tx, evaluation_id: str, samples: Sequence[int]) -> dict[int, Result]:
    query = sa.select(results).where(_c.evaluation_id == evaluation_id, among(_c.sample, samples))
    return {result.sample: result for result in await fetch_all(tx, Result, query)}


async def by_names(tx: Tx, evaluation_id: str, names: Sequence[str]) -> list[Result]:
    query = sa.select(results).where(_c.evaluation_id == evaluation_id, among(_c.name, names))
    return await fetch_all(tx, Result, query.order_by(_c.sample))


async def latest_answers(tx: Tx, request_digests: Sequence[str | None]) -> dict[str | None, Result]:
    query = (
        sa.select(results)
        .ext(distinct_on(_c.request_digest))
        .where(among(_c.request_digest, request_digests), _c.answer.is_not(None))
        .order_by(_c.request_digest, _c.seq.desc())
    )
    return {result.request_digest: result for result in await fetch_all(tx, Result, query)}


async def page(tx: Tx, evaluation_id: str, query: ResultQuery) -> Page[Result]:
    found = sa.select(results).where(_c.evaluation_id == evaluation_id, _c.status.is_not(None))
    if query.status:
        found = found.where(_c.status == query.status)
    if query.name:
        found = found.where(_c.name == query.name)
    if query.tag:
        found = found.where(_has_tag(evaluation_id, query.tag))
    return await fetch_page(tx, Result, found, _c.sample, query, ascending=True)


def tags_of_case(evaluation_id: str, case_id: sa.ColumnElement[int], text: str) -> sa.ScalarSelect[Any]:
    """The case's tags. A body that lacks the text gives null, and is spared from being parsed.

    A subquery is one lookup by key. With rows this new, a join could be planned as a scan for each.
    """
    agent_id = sa.select(evaluations.c.agent_id).where(evaluations.c.id == evaluation_id).scalar_subquery()
    body = cases.c.body
    tags = sa.case((sa.func.strpos(body, text) > 0, body.cast(sa.JSON)["tags"].cast(JSONB)))
    found = sa.select(tags).where(cases.c.agent_id == agent_id, cases.c.id == case_id)
    return found.correlate_except(cases).scalar_subquery()


def _has_tag(evaluation_id: str, tag: str) -> sa.ColumnElement[bool]:
    return sa.func.jsonb_exists(tags_of_case(evaluation_id, _c.case_id, to_json(tag).decode()), tag)


async def cases_with(tx: Tx, evaluation_ids: Sequence[str], status: str) -> list[int]:
    query = sa.select(_c.case_id).where(among(_c.evaluation_id, evaluation_ids), _c.status == status)
    return list(await tx.scalars(query.distinct().order_by(_c.case_id)))


async def graded_samples(tx: Tx, evaluation_id: str) -> set[int]:
    query = sa.select(_c.sample).where(_c.evaluation_id == evaluation_id, _c.status.is_not(None))
    return set(await tx.scalars(query))


async def pass_counts(tx: Tx, evaluation_id: str) -> list[tuple[int, int, int]]:
    """How many cases passed so often, of so many graded tries: passes, tries and cases."""
    per_case = (
        sa.select(
            sa.func.count().filter(_c.status == "passed").label("passes"), sa.func.count().label("tries")
        )
        .where(_c.evaluation_id == evaluation_id, _c.status.in_(("passed", "failed")))
        .group_by(_c.case_id)
        .subquery()
    )
    rows = await tx.execute(sa.select(*per_case.c, sa.func.count().label("cases")).group_by(*per_case.c))
    return [(row.passes, row.tries, row.cases) for row in rows]


async def passes_by_case(tx: Tx, evaluation_id: str, repeats: int) -> list[int]:
    """In the suite's order."""
    position = (_c.sample // repeats).label("position")
    per_case = (
        sa.select(position, sa.func.count().filter(_c.status == "passed").label("passes"))
        .where(_c.evaluation_id == evaluation_id)
        .group_by(position)
        .subquery()
    )
    in_order = sa.func.array_agg(per_case.c.passes).aggregate_order_by(per_case.c.position)
    return list(await tx.scalar(sa.select(in_order)) or ())


async def cost_and_latencies(tx: Tx, evaluation_id: str) -> tuple[float | None, int | None, int | None]:
    """Of the graded samples: their cost, if each has one, and the interpolated median and 95th percentile."""
    whole = sa.case((sa.func.count(_c.cost) == sa.func.count(), sa.func.sum(_c.cost.cast(sa.Numeric))))
    percentiles = (sa.func.percentile_cont(share).within_group(_c.latency_ms) for share in (0.5, 0.95))
    graded = _c.evaluation_id == evaluation_id, _c.status.in_(("passed", "failed"))
    query = sa.select(whole.cast(sa.Float), *percentiles).where(*graded)
    cost, median, p95 = (await tx.execute(query)).one()
    return (cost, None, None) if median is None else (cost, round(median), round(p95))
