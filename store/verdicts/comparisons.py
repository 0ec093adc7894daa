from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Index, Integer, Table, Text, func, insert, select, true, update

from domain.access.actors import Actor
from domain.agents.variants import Variant
from domain.evaluations.usage import Usage
from domain.paging import Page, Paging
from domain.verdicts.comparisons import FINDINGS, SIDES, Comparison, SideName
from domain.verdicts.evidence import Pair, Tally
from store.agents.agents import of_own_agent
from store.base import (
    Tx,
    agent_column,
    among,
    counter_column,
    fetch_first,
    fetch_page,
    job_columns,
    json_column,
    metadata,
    text_column,
    visible,
)
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.evaluations.usage import usage_json

comparisons = Table(
    "comparisons",
    metadata,
    *job_columns(),
    agent_column(),
    text_column("kind"),
    text_column("proposal_id", nullable=True),
    *map(json_column, (*SIDES, "base_variant", "candidate_variant", "judge", *FINDINGS, "counts")),
    text_column("suite_revision"),
    # Set only if the evaluations of both sides have this one.
    text_column("comparable_key", nullable=True),
    *map(counter_column, ("cases", "skipped_checks", "repeats", "budget")),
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


async def add(tx: Tx, values: dict[str, Any]) -> None:
    await tx.execute(insert(comparisons), {name: [] for name in FINDINGS} | values)


async def get(tx: Tx, comparison_id: str, *, lock: bool = False) -> Comparison | None:
    if lock:
        await tx.execute(select(_c.id).where(_c.id == comparison_id).with_for_update(key_share=True))
    return await fetch_first(tx, Comparison, _records.where(_c.id == comparison_id))


async def variant_of(tx: Tx, comparison_id: str, side: SideName) -> Variant:
    return Variant.model_validate(
        await tx.scalar(select(_c[f"{side}_variant"]).where(_c.id == comparison_id))
    )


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


async def change(tx: Tx, comparison_id: str, **values: object) -> None:
    await tx.execute(update(comparisons).where(_c.id == comparison_id).values(**values))


async def close(tx: Tx, comparison_id: str, **values: object) -> None:
    await change(tx, comparison_id, **values, finished_at=func.now())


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
