from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial

from sqlalchemy import Column, Index, Integer, Table, Text, cast, func, select, true, update

from domain.access.actors import Actor
from domain.agents.variants import Variant
from domain.paging import Page, Paging
from domain.verdicts.comparisons import SIDES, Basis, Comparison, Pinned, Verdict
from domain.verdicts.significance import Pair, Tally
from store import schema
from store.agents.agents import of_own_agent
from store.base import Tx, among, fetch_all, fetch_one, fetch_page, from_stored, visible
from store.evaluations import usage
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.jobs import JobTable, job_columns
from store.proposals.proposals import proposals

comparisons = Table(
    "comparisons",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    schema.text("kind"),
    schema.text("proposal_id", nullable=True),
    *map(schema.json, (*SIDES, "base_variant", "candidate_variant", "judge", "counts")),
    *map(schema.json, ("broken", "fixed", "flaky", "unconfirmed")),
    schema.added_json("drifted", "[]"),
    schema.json("basis", nullable=True),
    schema.text("judge_digest", nullable=True),
    schema.text("suite_revision"),
    # Set only if the evaluations of both sides have this one.
    schema.text("comparable_key", nullable=True),
    *map(schema.counter, ("cases", "skipped_checks", "repeats", "budget")),
    Column("concurrency", Integer),
    Column("verdict", Text),
    Column("broadly", Text),
    Index(None, "agent_id", "seq"),
)

_VARIANTS = ("base_variant", "candidate_variant")
_c, _e = comparisons.c, evaluations.c
_spent = (
    select(
        func.coalesce(func.sum(_e.passed + _e.failed + _e.errors), 0).label("done"),
        func.coalesce(func.sum(_e.total), 0).label("planned"),
    )
    .where(_e.parent_id == _c.id)
    .lateral()
)
_records = select(
    *(column for column in _c if not column.name.endswith(("_variant", "basis"))),
    _c.basis["branch"].as_string().label("branch"),
    _spent.c.done.label("calls"),
    _spent.c.planned.label("planned_calls"),
    *usage.totals(usage.by_evaluation.c.evaluation_id == _e.id, _e.parent_id == _c.id),
).join_from(comparisons, _spent, true())
_pinned = select(*(_c[name] for name in Pinned.model_fields if name in _c), _c.basis.label("stored_basis"))
table = JobTable(Comparison, comparisons, _records)


async def add(tx: Tx, comparison: Comparison, base: Variant, candidate: Variant, basis: Basis) -> None:
    await table.add(tx, comparison, {"basis": basis, "base_variant": base, "candidate_variant": candidate})


async def pin(tx: Tx, pinned: Pinned, shared_key: str | None) -> None:
    values = {name: getattr(pinned, name) for name in ("base_variant", "candidate_variant", "judge_digest")}
    await tx.execute(
        update(comparisons).where(_c.id == pinned.id).values(**values, comparable_key=shared_key)
    )


async def pinned(tx: Tx, comparison_id: str) -> Pinned:
    return await fetch_one(tx, Pinned, _pinned.where(_c.id == comparison_id))


async def pinned_if_in_force(tx: Tx, comparison_ids: Sequence[str]) -> list[Pinned]:
    """Of those that have a verdict which could still lead to a decision."""
    is_pending = select(proposals.c.id).where(
        proposals.c.id == _c.proposal_id, proposals.c.status == "pending"
    )
    texts = [cast(each, Text) if each.name in _VARIANTS else each for each in _pinned.selected_columns]
    query = select(*texts).where(among(_c.id, comparison_ids), _c.status == "completed")
    rows = await tx.execute(query.where((_c.kind != "proposal") | is_pending.exists()))
    # Along an evolution, each candidate is the next base.
    variant = cache(partial(Variant.model_validate_json, extra="ignore"))
    return [
        from_stored(Pinned, {**row, **{name: variant(row[name]) for name in _VARIANTS}})
        for row in rows.mappings()
    ]


async def by_ids(tx: Tx, comparison_ids: Sequence[str]) -> list[Comparison]:
    return await fetch_all(tx, Comparison, _records.where(among(_c.id, comparison_ids)))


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


async def saved_revisions_since(tx: Tx, agent_id: str, since: datetime) -> list[str]:
    """The revisions of the agent's own suite that were evaluated or compared on after then."""
    evaluated = select(_e.suite_revision).where(
        _e.agent_id == agent_id, _e.created_at > since, _e.kind.in_(("version", "tagged"))
    )
    compared = select(_c.basis["suite_revision"].as_string()).where(
        _c.agent_id == agent_id, _c.created_at > since
    )
    return [each for each in await tx.scalars(evaluated.union(compared)) if each]


async def last_conclusive_verdict(tx: Tx, agent_id: str, proposal_id: str) -> Verdict | None:
    query = select(_c.verdict).where(
        _c.agent_id == agent_id, _c.proposal_id == proposal_id, _c.verdict != "incomplete"
    )
    verdict: Verdict | None = await tx.scalar(query.order_by(_c.seq.desc()).limit(1))
    return verdict


async def tallies(
    tx: Tx, base: Sequence[str], candidate: Sequence[str], *, only_unpassed: bool = False
) -> dict[int, tuple[str, Pair]]:
    """Each case's name and results. `only_unpassed` leaves out the cases that passed every time."""
    r = results.c
    counts = [
        func.count().filter(among(r.evaluation_id, side), r.status == status)
        for side in (base, candidate)
        for status in ("passed", "failed", "error")
    ]
    query = select(r.case_id, func.min(r.name), *counts).where(among(r.evaluation_id, [*base, *candidate]))
    if only_unpassed:
        query = query.having(func.bool_or(r.status != "passed"))
    rows = await tx.execute(query.group_by(r.case_id).order_by(func.min(r.sample)))
    return {case: (name, Pair(Tally(*row[:3]), Tally(*row[3:]))) for case, name, *row in rows}
