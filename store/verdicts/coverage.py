from collections import defaultdict

from sqlalchemy import Column, Index, Integer, Table, cast, func, select, true
from sqlalchemy.dialects.postgresql import JSONB

from domain.paging import Page, Paging
from domain.verdicts.coverage import CoverageState
from store import schema
from store.base import Tx, fetch_first, fetch_page
from store.evaluations import usage
from store.evaluations.evaluations import evaluations
from store.jobs import JobTable, job_columns
from store.suites.suites import cases

coverages = Table(
    "coverages",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    Column("agent_version", Integer, nullable=False),
    schema.text("suite_revision"),
    *map(schema.json, ("agent", "base", "judge", "asked_judge", "rules")),
    *map(schema.counter, ("cases", "budget", "round")),
    *(schema.text(name, nullable=True) for name in ("judge_digest", "baseline_id")),
    Index(None, "agent_id", "seq"),
)

_c, _e = coverages.c, evaluations.c
_spent = (
    select(
        func.coalesce(func.sum(_e.passed + _e.failed + _e.errors), 0).label("calls"),
        func.coalesce(func.sum(_e.total), 0).label("planned_calls"),
    )
    .where(_e.parent_id == _c.id)
    .lateral()
)
_records = select(
    coverages, *_spent.c, *usage.totals(usage.by_evaluation.c.evaluation_id == _e.id, _e.parent_id == _c.id)
).join_from(coverages, _spent, true())
table = JobTable(CoverageState, coverages, _records)


async def page(tx: Tx, agent_id: str, paging: Paging) -> Page[CoverageState]:
    return await fetch_page(tx, CoverageState, _records.where(_c.agent_id == agent_id), _c.seq, paging)


async def last_completed(tx: Tx, agent_id: str) -> CoverageState | None:
    query = _records.where(_c.agent_id == agent_id, _c.status == "completed")
    return await fetch_first(tx, CoverageState, query.order_by(_c.seq.desc()).limit(1))


async def cases_by_rule(tx: Tx, agent_id: str) -> dict[str, set[int]]:
    """Of every revision. The search for the text spares most bodies from being parsed."""
    query = select(cast(cases.c.body, JSONB)["rule"].astext, cases.c.id)
    query = query.where(cases.c.agent_id == agent_id, cases.c.body.contains('"rule":'))
    found = defaultdict[str, set[int]](set)
    for rule, case_id in await tx.execute(query):
        found[rule].add(case_id)
    return found
