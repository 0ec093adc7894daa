"""The outbox of workflows, and idempotency keys."""

from datetime import timedelta

from sqlalchemy import (
    Boolean,
    Column,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    false,
    func,
    literal_column,
    select,
    text,
    update,
)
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
    Column("written_in", Text, server_default=text("((pg_current_xact_id())::xid)::text")),
    schema.created(),
)

# A row's xmin is the transaction that wrote it. However a dump is loaded, that is no longer the one that
# the row names. An update or a savepoint has the same effect, and neither touches a run that should start.
_restored = outbox.c.written_in.is_distinct_from(literal_column("xmin::text")).label("restored")

request_keys = Table(
    "request_keys",
    schema.metadata,
    Column("key", Text, primary_key=True),
    schema.text("request"),
    schema.text("record_id"),
    schema.created(),
)


async def add(tx: Tx, entry: OutboxEntry) -> None:
    await tx.execute(insert(outbox), entry.model_dump())


async def mark_stopping(tx: Tx, record_id: str) -> OutboxEntry | None:
    query = update(outbox).where(outbox.c.record_id == record_id).values(stopping=True)
    return await fetch_first(tx, OutboxEntry, query.returning(outbox))


async def of_agent(tx: Tx, agent_id: str) -> list[OutboxEntry]:
    return await fetch_all(tx, OutboxEntry, select(outbox).where(outbox.c.agent_id == agent_id))


async def remove(tx: Tx, record_id: str) -> bool:
    return bool((await tx.execute(delete(outbox).where(outbox.c.record_id == record_id))).rowcount)


_is_open = select(~outbox.c.stopping).where(outbox.c.record_id == bindparam("record_id"))


async def is_open(tx: Tx, record_id: str) -> bool:
    """Whether the record's workflow should still be running."""
    return bool(await tx.scalar(_is_open, {"record_id": record_id}))


async def open_for(tx: Tx, age: timedelta) -> list[OutboxEntry]:
    query = select(outbox, _restored).where(outbox.c.created_at < func.now() - age)
    return await fetch_all(tx, OutboxEntry, query.order_by(outbox.c.created_at))


async def claim_key(tx: Tx, key: str, request: str, record_id: str) -> tuple[str, str]:
    """Stores the key if it is new. Returns the request's digest and the record's id stored under it."""
    query = insert(request_keys).values(key=key, request=request, record_id=record_id)
    query = query.on_conflict_do_update(index_elements=["key"], set_={"key": key})
    holder = (await tx.execute(query.returning(request_keys))).one()
    return holder.request, holder.record_id


async def set_record(tx: Tx, key: str, record_id: str) -> None:
    await tx.execute(update(request_keys).where(request_keys.c.key == key).values(record_id=record_id))
