from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Select,
    Table,
    Text,
    bindparam,
    func,
    select,
    text,
    update,
)

from domain.access.actors import Actor
from domain.evaluations.usage import Usage
from domain.jobs import WaitingOn
from domain.paging import Page
from domain.runs.runs import Run, RunQuery, RunState, RunStatistics
from store.base import (
    Tx,
    agent_column,
    among,
    counter_column,
    fetch_page,
    json_column,
    metadata,
    text_column,
    visible,
)
from store.jobs import JobTable, job_columns

runs = Table(
    "runs",
    metadata,
    *job_columns(),
    agent_column(),
    Column("agent_version", Integer),
    Column("parent_id", Text, ForeignKey("runs.id")),
    Column("listed", Boolean, nullable=False),
    text_column("workspace", nullable=True),
    text_column("request"),
    counter_column("turns"),
    text_column("answer", nullable=True),
    json_column("usage"),
    text_column("waiting_on", nullable=True),
    json_column("variant"),
    json_column("setting"),
    json_column("files", nullable=True),
    counter_column("depth"),
    json_column("hints"),
    json_column("mcp_tools", nullable=True),
    counter_column("dispatched"),
    Index(None, "agent_id", "seq"),
    Index(None, "parent_id", postgresql_where=text("parent_id IS NOT NULL")),
    # Statistics read this alone, and none of the wide rows.
    Index(
        None, "agent_id", "agent_version", "status", "org_unit_id", "turns", postgresql_where=text("listed")
    ),
)


def _records(model: type[Run]) -> Select[*tuple[Any, ...]]:
    return select(*(column for column in runs.c if column.name in model.model_fields), runs.c.details)


table = JobTable(RunState, runs, _records(RunState))
_change_running = update(runs).where(runs.c.id == bindparam("run_id"), runs.c.status == "running")


async def add(tx: Tx, run: RunState, files: Mapping[str, str] | None) -> None:
    await table.add(tx, run, {"listed": not run.setting.trial, "files": files})


async def starting_files(tx: Tx, run_id: str) -> dict[str, str]:
    return await tx.scalar(select(runs.c.files).where(runs.c.id == run_id)) or {}


async def set_waiting_on(tx: Tx, run_id: str, cause: WaitingOn) -> None:
    await tx.execute(_change_running, {"run_id": run_id, "waiting_on": cause})


async def count_turn(tx: Tx, run: RunState, used: Usage) -> None:
    values = {"turns": run.turns + 1, "usage": run.usage + used, "waiting_on": None}
    await tx.execute(_change_running, {"run_id": run.id, **values})


async def mark_dispatched(tx: Tx, run_id: str, position: int) -> bool:
    """True only the first time."""
    query = _change_running.where(runs.c.dispatched < position).values(dispatched=position)
    return bool((await tx.execute(query, {"run_id": run_id})).rowcount)


async def running_children(tx: Tx, run_id: str) -> list[str]:
    return list(
        await tx.scalars(select(runs.c.id).where(runs.c.parent_id == run_id, runs.c.status == "running"))
    )


async def ended_among(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    return list(
        await tx.scalars(select(runs.c.id).where(among(runs.c.id, run_ids), runs.c.status != "running"))
    )


async def page(tx: Tx, actor: Actor, agent_id: str, query: RunQuery) -> Page[Run]:
    found = _records(Run).where(
        runs.c.agent_id == agent_id, runs.c.listed, visible(runs.c.org_unit_id, actor)
    )
    if query.version:
        found = found.where(runs.c.agent_version == query.version)
    if query.status:
        found = found.where(runs.c.status == query.status)
    return await fetch_page(tx, Run, found, runs.c.seq, query)


async def statistics(tx: Tx, actor: Actor, agent_id: str) -> dict[int, RunStatistics]:
    """By version, of the runs that the actor sees."""
    endings = ("completed", "failed", "turn_limit", "cancelled")
    query = select(
        runs.c.agent_version,
        func.count().label("total"),
        *(func.count().filter(runs.c.status == ending).label(ending) for ending in endings),
        func.avg(runs.c.turns).filter(runs.c.status != "running").label("mean_turns"),
    ).where(runs.c.agent_id == agent_id, runs.c.listed, visible(runs.c.org_unit_id, actor))
    rows = await tx.execute(query.group_by(runs.c.agent_version))
    return {row.agent_version: RunStatistics.model_validate(row._asdict()) for row in rows}
