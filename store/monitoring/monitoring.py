"""Each agent's settings and budget for judging runs, and the runs that a trigger has drawn for it."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.messages import Message, encode
from domain.monitoring.monitoring import TRIES, WAITS_FOR, Monitoring, MonitoringSettings
from store import schema
from store.agents.agents import agents
from store.base import Tx, among, fetch_first
from store.runs.runs import runs
from store.traffic.traces import traces

monitoring = sa.Table(
    "monitoring",
    schema.metadata,
    schema.agent(primary_key=True),
    sa.Column("share", sa.Float, nullable=False),
    sa.Column("daily_budget", sa.Integer, nullable=False),
    schema.json("judge"),
    # The day that `spent` and `failed` are of.
    sa.Column("day", sa.Date),
    schema.counter("spent"),
    schema.counter("failed"),
    schema.json("error", nullable=True),
    schema.time("failed_at"),
    schema.time("paused_until"),
)

drawn = sa.Table(
    "drawn_runs",
    schema.metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    schema.text("agent_id"),
    # Random, and below the agent's share.
    sa.Column("lot", sa.Float, nullable=False),
    schema.counter("tries"),
    schema.created(),
    sa.Index(None, "agent_id", "lot"),
)
sa.Index("ix_traces_open", traces.c.trace_id, postgresql_where=sa.text("heard_at IS NOT NULL"))

_m, _now = monitoring.c, sa.func.now()
_utc = sa.func.timezone("UTC", _now)
_today = sa.cast(_utc, sa.Date)
_spent, _failed = (sa.case((_m.day == _today, each), else_=0) for each in (_m.spent, _m.failed))
_is_recent = _m.failed_at > _now - timedelta(days=1)
_records = sa.select(
    *(_m[name] for name in MonitoringSettings.model_fields),
    _spent.label("spent_today"),
    _failed.label("failed_today"),
    *(sa.case((_is_recent, _m[name])).label(name) for name in ("error", "failed_at")),
    sa.case((_m.paused_until > _now, _m.paused_until)).label("paused_until"),
)

# The budget comes free hour by hour and goes to the lowest lots, or only the morning's runs would be judged.
_hours = sa.cast(sa.extract("hour", _utc), sa.Integer) + 1
_left = (_m.daily_budget * _hours + 23) // 24 - _spent
_may_judge = sa.and_(
    _m.share > 0,
    _left > 0,
    sa.func.coalesce(_m.paused_until, _now) <= _now,
    sa.exists().where(agents.c.id == _m.agent_id, agents.c.archived_at.is_(None)),
)
_is_whole = ~sa.exists().where(
    traces.c.trace_id == runs.c.trace_id,
    traces.c.heard_at.is_not(None),
    traces.c.org_unit_id.is_not_distinct_from(runs.c.org_unit_id),
)
_can_be_judged = (
    runs.c.status.in_(["completed", "turn_limit"]) & runs.c.agent_version.is_not(None) & _is_whole
)
_wanted = (
    sa.select(drawn.c.run_id)
    .join(runs, runs.c.id == drawn.c.run_id)
    .where(drawn.c.agent_id == _m.agent_id, drawn.c.lot < _m.share, _can_be_judged)
)
_due = _wanted.where(drawn.c.tries < TRIES)


async def get(tx: Tx, agent_id: str) -> Monitoring:
    return await fetch_first(tx, Monitoring, _records.where(_m.agent_id == agent_id)) or Monitoring()


async def save(tx: Tx, agent_id: str, settings: MonitoringSettings) -> None:
    """Also ends a pause, as the judge may have been mended."""
    values = settings.model_dump() | dict.fromkeys(["error", "failed_at", "paused_until"])
    query = insert(monitoring).values(agent_id=agent_id, **values)
    await tx.execute(query.on_conflict_do_update(index_elements=["agent_id"], set_=values))


async def with_work(tx: Tx) -> list[str]:
    """The ids of the agents that have a run to judge now, and the budget for it."""
    first = _due.correlate(monitoring).order_by(drawn.c.lot).limit(1).scalar_subquery()
    return list(await tx.scalars(sa.select(_m.agent_id).where(sa.case((_may_judge, first)).is_not(None))))


async def take(tx: Tx, agent_id: str, most: int) -> list[str]:
    """The ids of the next runs to judge, which it charges to the budget."""
    own = _m.agent_id == agent_id
    if not (left := await tx.scalar(sa.select(_left).where(own, _may_judge).with_for_update(of=monitoring))):
        return []
    # A locked one is being deleted.
    query = _due.where(own).order_by(drawn.c.lot).limit(min(left, most))
    run_ids = list(await tx.scalars(query.with_for_update(of=drawn, skip_locked=True)))
    await tx.execute(sa.update(drawn).where(among(drawn.c.run_id, run_ids)).values(tries=drawn.c.tries + 1))
    await _count(tx, agent_id, spent=len(run_ids))
    return run_ids


async def is_wanted(tx: Tx, run_id: str) -> bool:
    return await tx.scalar(_wanted.where(drawn.c.run_id == run_id)) is not None


async def save_judgement(tx: Tx, run_id: str, broken_rules: list[str]) -> None:
    await tx.execute(sa.update(runs).where(runs.c.id == run_id).values(broken_rules=broken_rules))
    await _drop(tx, drawn.c.run_id == run_id)


async def give_up(tx: Tx, agent_id: str, run_id: str, error: Message) -> None:
    if await _drop(tx, drawn.c.run_id == run_id):
        await _count(tx, agent_id, failed=1, error=encode(error), failed_at=_now)


async def put_back(tx: Tx, agent_id: str, run_id: str, error: Message, pause: timedelta) -> None:
    """No model worked on the run, so it costs neither a try nor any of the budget."""
    await tx.execute(sa.update(drawn).where(drawn.c.run_id == run_id).values(tries=drawn.c.tries - 1))
    await _count(tx, agent_id, spent=-1, error=encode(error), failed_at=_now, paused_until=_now + pause)


async def drop_overdue(tx: Tx) -> None:
    await _drop(tx, drawn.c.created_at < _now - WAITS_FOR)


async def _drop(tx: Tx, which: sa.ColumnElement[bool]) -> int:
    """Whoever deletes a run locks its row here first, so to wait while holding the run would deadlock."""
    unlocked = sa.select(drawn.c.run_id).where(which).with_for_update(skip_locked=True).correlate(None)
    return (await tx.execute(sa.delete(drawn).where(drawn.c.run_id.in_(unlocked)))).rowcount


async def _count(tx: Tx, agent_id: str, spent: int = 0, failed: int = 0, **more: object) -> None:
    counts = {"day": _today, "spent": sa.func.greatest(_spent + spent, 0), "failed": _failed + failed}
    await tx.execute(sa.update(monitoring).where(_m.agent_id == agent_id).values(**counts, **more))
