"""The outbox of workflows, idempotency keys, and which workers are alive."""

from datetime import timedelta

from sqlalchemy import Boolean, Column, Integer, Table, Text, delete, false, func, select, update
from sqlalchemy.dialects.postgresql import insert

from domain.jobs import OutboxEntry
from store import schema
from store.base import Tx, fetch_all, fetch_first

outbox = Table(
    "jobs",
    schema.metadata,
    Column("record_id", Text, primary_key=True),
    schema.text("workflow"),
    schema.text("workflow_id"),
    schema.json("input"),
    schema.text("summary"),
    schema.text("agent_id", nullable=True),
    Column("agent_version", Integer),
    schema.text("stop_signal", nullable=True),
    Column("stopping", Boolean, nullable=False, server_default=false()),
    schema.created(),
)

request_keys = Table(
    "request_keys",
    schema.metadata,
    Column("key", Text, primary_key=True),
    schema.text("request"),
    schema.text("record_id"),
    schema.created(),
)

workers = Table("workers", schema.metadata, Column("id", Text, primary_key=True), schema.created("seen_at"))

_SILENCE = timedelta(seconds=10)


async def add(tx: Tx, entry: OutboxEntry) -> None:
    await tx.execute(insert(outbox), entry.model_dump())


async def mark_stopping(tx: Tx, record_id: str) -> OutboxEntry | None:
    query = update(outbox).where(outbox.c.record_id == record_id).values(stopping=True)
    return await fetch_first(tx, OutboxEntry, query.returning(outbox))


async def of_agent(tx: Tx, agent_id: str) -> list[OutboxEntry]:
    return await fetch_all(tx, OutboxEntry, select(outbox).where(outbox.c.agent_id == agent_id))


async def remove(tx: Tx, record_id: str) -> bool:
    return bool((await tx.execute(delete(outbox).where(outbox.c.record_id == record_id))).rowcount)


async def open_for(tx: Tx, age: timedelta) -> list[OutboxEntry]:
    query = select(outbox).where(outbox.c.created_at < func.now() - age)
    return await fetch_all(tx, OutboxEntry, query.order_by(outbox.c.created_at))


async def claim_key(tx: Tx, key: str, request: str, record_id: str) -> tuple[str, str]:
    """The request and record that hold the key: these, unless others came first."""
    query = insert(request_keys).values(key=key, request=request, record_id=record_id)
    query = query.on_conflict_do_update(index_elements=["key"], set_={"key": key})
    holder = (await tx.execute(query.returning(request_keys))).one()
    return holder.request, holder.record_id


async def note_worker(tx: Tx, worker_id: str) -> None:
    query = insert(workers).values(id=worker_id)
    await tx.execute(query.on_conflict_do_update(index_elements=["id"], set_={"seen_at": func.now()}))


async def forget_worker(tx: Tx, worker_id: str) -> None:
    long_gone = workers.c.seen_at < func.now() - timedelta(days=1)
    await tx.execute(delete(workers).where((workers.c.id == worker_id) | long_gone))


async def live_workers(tx: Tx) -> list[str]:
    return list(await tx.scalars(select(workers.c.id).where(workers.c.seen_at > func.now() - _SILENCE)))
