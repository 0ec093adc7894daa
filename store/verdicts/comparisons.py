from collections.abc import Sequence

from sqlalchemy import Column, Index, Integer, Table, Text, func, select, true, update

from domain.access.actors import Actor
from domain.agents.variants import Variant
from domain.evaluations.usage import Usage
from domain.paging import Page, Paging
from domain.verdicts.comparisons import FINDINGS, SIDES, Comparison, SideName
from domain.verdicts.evidence import Pair, Tally
from store import schema
from store.agents.agents import of_own_agent
from store.base import Tx, among, fetch_page, from_stored, visible
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.evaluations.usage import usage_json
from store.jobs import JobTable, job_columns

comparisons = Table(
    "comparisons",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    schema.text("kind"),
    schema.text("proposal_id", nullable=True),
    *map(schema.json, (*SIDES, "base_variant", "candidate_variant", "judge", *FINDINGS, "counts")),
    schema.text("suite_revision"),
    # Set only if the evaluations of both sides have this one.
    schema.text("comparable_key", nullable=True),
    *map(schema.counter, ("cases", "skipped_checks", "repeats", "budget")),
    Column("concurrency", Integer),
    Column("verdict", Text),
    Column("broadly", Text),
    Index(None, "agent_id", "seq"),
)

_c, _e = comparisons.c, evaluations.c
_spent = (
    select(
        *(func.coalesce(func.sum(_e[name]), 0).label(name) for name in Usage.model_fields if name != "cost"),
        func.sum(_e.cost).label("cost"),
        func.coalesce(func.sum(_e.passed + _e.failed + _e.errors), 0).label("done"),
        func.coalesce(func.sum(_e.total), 0).label("planned"),
    )
    .where(_e.parent_id == _c.id)
    .lateral()
)
_records = select(
    *(column for column in _c if not column.name.endswith("_variant")),
    _spent.c.done.label("calls"),
    _spent.c.planned.label("planned_calls"),
    usage_json(_spent).label("usage"),
).join_from(comparisons, _spent, true())
table = JobTable(Comparison, comparisons, _records)


async def add(tx: Tx, comparison: Comparison, base: Variant, candidate: Variant) -> None:
    await table.add(tx, comparison, {"base_variant": base, "candidate_variant": candidate})


async def pin(tx: Tx, comparison_id: str, base: Variant, candidate: Variant, shared_key: str | None) -> None:
    query = update(comparisons).where(_c.id == comparison_id)
    await tx.execute(query.values(base_variant=base, candidate_variant=candidate, comparable_key=shared_key))


async def variant_of(tx: Tx, comparison_id: str, side: SideName) -> Variant:
    return from_stored(Variant, await tx.scalar(select(_c[f"{side}_variant"]).where(_c.id == comparison_id)))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Comparison]:
    is_open = (_c.kind == "version") | ((_c.kind == "proposal") & of_own_agent(_c.agent_id, actor))
    found = _records.where(_c.agent_id == agent_id, is_open | visible(_c.org_unit_id, actor))
    return await fetch_page(tx, Comparison, found, _c.seq, paging)


async def completed_between(
    tx: Tx, agent_id: str, base: int | None, candidate: int | None, suite_revision: str | None
) -> list[str]:
    """The ids of the comparisons of two versions, newest first."""
    query = select(_c.id).where(
        _c.agent_id == agent_id,
        _c.kind == "version",
        _c.status == "completed",
        _c.suite_revision == suite_revision,
        _c.base["version"].as_integer() == base,
        _c.candidate["version"].as_integer() == candidate,
    )
    return list(await tx.scalars(query.order_by(_c.seq.desc())))


async def tallies(
    tx: Tx, base: Sequence[str], candidate: Sequence[str], *, only_telling: bool = False
) -> dict[int, tuple[str, Pair]]:
    """Each case's name and results in these evaluations. A telling case flipped or had an error."""
    r = results.c
    passed, failed, errors, then_passed, then_failed, then_errors = counts = [
        func.count().filter(among(r.evaluation_id, side), r.status == status)
        for side in (base, candidate)
        for status in ("passed", "failed", "error")
    ]
    query = select(r.case_id, func.min(r.name), *counts).where(among(r.evaluation_id, [*base, *candidate]))
    if only_telling:
        query = query.having((passed * then_failed != then_passed * failed) | (errors + then_errors > 0))
    rows = await tx.execute(query.group_by(r.case_id).order_by(func.min(r.sample)))
    return {case: (name, Pair(Tally(*row[:3]), Tally(*row[3:]))) for case, name, *row in rows}
