from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from domain.evaluations.results import total
from domain.evaluations.usage import Usage
from domain.runs.runs import Run, RunState
from store import schema
from store.base import Tx, among
from store.jobs import JobTable, job_columns

# What runs are filtered by, as a list such as {agent=support,good=false}. The migrations make the function.
FACETS = (
    "run_facets(seq, agent_id, org_unit_id, agent_version, status, source, user_id, session_id, trace_id, "
    "good, broken_rules)"
)

# Triggers keep its totals and draw the runs to judge: see store/monitoring.
runs = sa.Table(
    "runs",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    sa.Column("agent_version", sa.Integer),
    sa.Column("parent_id", sa.Text, sa.ForeignKey("runs.id")),
    sa.Column("listed", sa.Boolean, nullable=False),
    schema.text("workspace", nullable=True),
    schema.text("request"),
    schema.counter("turns"),
    schema.text("answer", nullable=True),
    schema.json("usage"),
    sa.Column("latency_ms", sa.Integer),
    schema.json("variant"),
    schema.json("setting"),
    schema.json("files", nullable=True),
    schema.counter("depth"),
    schema.json("hints"),
    schema.json("mcp_tools", nullable=True),
    schema.counter("dispatched"),
    schema.added_json("user_usage", "{}"),
    sa.Column("source", sa.Text, nullable=False, server_default="executed"),
    *(schema.text(name, nullable=True) for name in ("trace_id", "user_id", "session_id", "comment")),
    sa.Column("good", sa.Boolean),
    sa.Column("broken_rules", ARRAY(sa.Text)),
    sa.Column("words", ARRAY(sa.Text)),
    # By the database's clock. Traffic's `created_at` is by its sender's.
    schema.created("arrived_at"),
    sa.Index(
        "ix_runs_search",
        "words",
        sa.text(FACETS),
        postgresql_using="gin",
        # A search reads the pending list once for each block of runs, so it is kept short.
        postgresql_with={"gin_pending_list_limit": 1024},
        postgresql_where=sa.text("listed"),
    ),
    sa.Index(None, "agent_id", "seq"),
    sa.Index(None, "arrived_at", postgresql_where=sa.text("source = 'traffic'")),
    sa.Index(None, "created_at", postgresql_where=sa.text("source = 'executed'")),
    sa.Index(None, "parent_id", postgresql_where=sa.text("parent_id IS NOT NULL")),
)


def records(model: type[Run]) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*(column for column in runs.c if column.name in model.model_fields), runs.c.details)


table = JobTable(RunState, runs, records(RunState))
_change_running = sa.update(runs).where(runs.c.id == sa.bindparam("run_id"), runs.c.status == "running")
_dispatch = _change_running.where(runs.c.dispatched < sa.bindparam("at")).values(
    dispatched=sa.bindparam("at")
)
_files = sa.select(runs.c.files).where(runs.c.id == sa.bindparam("run_id"))
_running_children = sa.select(runs.c.id).where(
    runs.c.parent_id == sa.bindparam("run_id"), runs.c.status == "running"
)


async def add(tx: Tx, run: RunState, files: Mapping[str, str] | None, words: Sequence[str]) -> None:
    await table.add(tx, run, {"listed": not run.setting.trial, "files": files, "words": words})


async def starting_files(tx: Tx, run_id: str) -> dict[str, str]:
    return await tx.scalar(_files, {"run_id": run_id}) or {}


async def count_turn(tx: Tx, run: RunState, used: Usage, latency_ms: int) -> bool:
    """False if the run has ended meanwhile."""
    waited = total([run.latency_ms if run.turns else 0, latency_ms])
    values = {"turns": run.turns + 1, "usage": run.usage + used, "latency_ms": waited}
    return bool((await tx.execute(_change_running, {"run_id": run.id, **values})).rowcount)


async def mark_dispatched(tx: Tx, run_id: str, position: int) -> bool:
    """True only the first time."""
    return bool((await tx.execute(_dispatch, {"run_id": run_id, "at": position})).rowcount)


async def running_children(tx: Tx, run_id: str) -> list[str]:
    return list(await tx.scalars(_running_children, {"run_id": run_id}))


async def ended_among(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    return list(
        await tx.scalars(sa.select(runs.c.id).where(among(runs.c.id, run_ids), runs.c.status != "running"))
    )


async def set_words(tx: Tx, run_id: str, words: Sequence[str]) -> None:
    await tx.execute(sa.update(runs).where(runs.c.id == run_id).values(words=words))
