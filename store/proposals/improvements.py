from collections.abc import Sequence

from sqlalchemy import Column, Float, Index, Integer, Table, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from domain.access.actors import Actor
from domain.evaluations.results import Result
from domain.paging import Page, Paging
from domain.proposals.improvements import Improvement, ImprovementState
from store import schema
from store.agents.agents import of_own_agent
from store.base import Tx, among, fetch_all, fetch_page, visible
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.jobs import JobTable, job_columns

improvements = Table(
    "improvements",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    Column("agent_version", Integer, nullable=False),
    *map(schema.text, ("stage", "suite_revision")),
    *map(schema.json, ("agent", "proposer", "judge", "split", "shown", "candidates", "usage")),
    *map(schema.counter, ("cases", "held_back", "budget", "calls", "rounds", "step")),
    schema.added_json("skill_texts", "{}"),
    Column("calls_per_case", Float, nullable=False),
    *(
        schema.text(name, nullable=True)
        for name in ("baseline_id", "comparison_id", "verdict", "outcome", "proposal_id")
    ),
    Index(None, "agent_id", "seq"),
)

_c, _r = improvements.c, results.c
table = JobTable(ImprovementState, improvements, select(improvements))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Improvement]:
    found = select(*(column for column in _c if column.name in Improvement.model_fields), _c.details)
    found = found.where(visible(_c.org_unit_id, actor) | of_own_agent(_c.agent_id, actor))
    return await fetch_page(tx, Improvement, found.where(_c.agent_id == agent_id), _c.seq, paging)


async def spend(tx: Tx, improvement_id: str, calls: int) -> bool:
    """False, and nothing is spent, if the budget does not cover it or the improvement has ended."""
    query = update(improvements).where(
        _c.id == improvement_id, _c.status == "running", _c.calls + calls <= _c.budget
    )
    return bool((await tx.execute(query.values(calls=_c.calls + calls))).rowcount)


async def paying_for(tx: Tx, evaluation_id: str) -> str | None:
    """The improvement that an evaluation is a part of, directly or through its comparison."""
    e = evaluations.c
    is_part = (e.agent_id == _c.agent_id) & e.parent_id.in_([_c.id, _c.comparison_id])
    return (await tx.scalars(select(_c.id).join(evaluations, is_part).where(e.id == evaluation_id))).first()


async def failures(tx: Tx, evaluation_id: str, case_ids: Sequence[int]) -> list[Result]:
    query = select(results).ext(distinct_on(_r.case_id)).order_by(_r.case_id, _r.sample)
    query = query.where(_r.evaluation_id == evaluation_id, _r.status == "failed", among(_r.case_id, case_ids))
    return await fetch_all(tx, Result, query)
