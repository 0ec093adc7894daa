from collections.abc import Sequence

from pydantic_core import to_json
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    bindparam,
    cast,
    column,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import distinct_on, insert

from domain.evaluations.results import Result, ResultQuery
from domain.messages import Message, encode
from domain.paging import Page
from store.base import Tx, among, fetch_all, fetch_page, json_column, metadata, seq_column, text_column

results = Table(
    "results",
    metadata,
    Column("evaluation_id", Text, ForeignKey("evaluations.id"), primary_key=True),
    Column("sample", Integer, primary_key=True),
    Column("case_id", BigInteger, nullable=False),
    text_column("name"),
    Column("repeat", Integer, nullable=False),
    text_column("status", nullable=True),
    text_column("answer", nullable=True),
    json_column("missed"),
    json_column("unexpected"),
    json_column("checks"),
    text_column("error", nullable=True),
    json_column("details", nullable=True),
    text_column("finish_reason", nullable=True),
    Column("attempts", Integer, nullable=False),
    Column("latency_ms", Integer),
    Column("reused", Boolean, nullable=False),
    text_column("run_id", nullable=True),
    json_column("usage"),
    text_column("request_digest", nullable=True),
    text_column("judge_digest", nullable=True),
    seq_column(),
    Index(None, "request_digest"),
    Index(None, "run_id", postgresql_where=text("run_id IS NOT NULL")),
)

_c = results.c
_FIELDS = [*Result.model_fields, "details"]
# One JSON parameter for the whole batch: one prepared statement, and no work in Python for each column.
_batch = (
    func.json_to_recordset(cast(bindparam("rows", type_=Text), JSON))
    .table_valued(*(column(name, _c[name].type) for name in _FIELDS))
    .render_derived(with_types=True)
)
_insert = insert(results).from_select(
    ["evaluation_id", *_FIELDS], select(bindparam("evaluation", type_=Text), _batch)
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
    if not (result.status and any(isinstance(text, Message) for text in texts)):
        return vars(result)
    checks = [vars(check) | {"reason": encode(check.reason)} for check in result.checks]
    return vars(result) | {"details": {"error": encode(result.error), "checks": checks}}


async def by_samples(tx: Tx, evaluation_id: str, samples: Sequence[int]) -> dict[int, Result]:
    query = select(results).where(_c.evaluation_id == evaluation_id, among(_c.sample, samples))
    return {result.sample: result for result in await fetch_all(tx, Result, query)}


async def by_names(tx: Tx, evaluation_id: str, names: Sequence[str]) -> list[Result]:
    query = select(results).where(_c.evaluation_id == evaluation_id, among(_c.name, names))
    return await fetch_all(tx, Result, query.order_by(_c.sample))


async def latest_answers(tx: Tx, request_digests: Sequence[str | None]) -> dict[str | None, Result]:
    query = (
        select(results)
        .ext(distinct_on(_c.request_digest))
        .where(among(_c.request_digest, request_digests), _c.answer.is_not(None))
        .order_by(_c.request_digest, _c.seq.desc())
    )
    return {result.request_digest: result for result in await fetch_all(tx, Result, query)}


async def page(tx: Tx, evaluation_id: str, query: ResultQuery) -> Page[Result]:
    found = select(results).where(_c.evaluation_id == evaluation_id, _c.status.is_not(None))
    if query.status:
        found = found.where(_c.status == query.status)
    if query.name:
        found = found.where(_c.name == query.name)
    return await fetch_page(tx, Result, found, _c.sample, query, ascending=True)


async def graded_samples(tx: Tx, evaluation_id: str) -> set[int]:
    query = select(_c.sample).where(_c.evaluation_id == evaluation_id, _c.status.is_not(None))
    return set(await tx.scalars(query))


async def pass_fraction_moments(tx: Tx, evaluation_id: str) -> tuple[int, float, float]:
    """The number of graded cases, and the sum and the sum of squares of their pass fractions."""
    per_case = (
        select(cast(func.avg(cast(_c.status == "passed", Integer)), Float).label("fraction"))
        .where(_c.evaluation_id == evaluation_id, _c.status.in_(("passed", "failed")))
        .group_by(_c.case_id)
        .subquery()
    )
    fraction = per_case.c.fraction
    moments = select(func.count(), func.sum(fraction), func.sum(fraction * fraction))
    cases, total, squares = (await tx.execute(moments)).one()
    return cases, total or 0, squares or 0
