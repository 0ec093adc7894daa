"""The columns and queries that the tables of all jobs share."""

from typing import Any, Generic

from sqlalchemy import Column, Select, Table, Text, bindparam, func, insert, select, update

from domain.jobs import JobT
from domain.messages import encode
from store import schema
from store.base import Tx, fetch_first


def job_columns() -> list[Column[Any]]:
    return [
        Column("id", Text, primary_key=True),
        schema.seq(),
        Column("status", Text, nullable=False, server_default="running"),
        schema.text("workflow_id"),
        schema.text("author"),
        schema.unit(),
        schema.text("error", nullable=True),
        schema.json("details", nullable=True),
        schema.created(),
        schema.time("finished_at"),
    ]


class JobTable(Generic[JobT]):
    def __init__(self, model: type[JobT], table: Table, records: Select[*tuple[Any, ...]]) -> None:
        self._model, self._table = model, table
        self._by_id = records.where(table.c.id == bindparam("id"))
        self._is_running = select(table.c.status == "running").where(table.c.id == bindparam("id"))
        # NO KEY UPDATE, so that rows which refer to this one can still be written meanwhile.
        self._lock = self._is_running.with_for_update(key_share=True)

    async def get(self, tx: Tx, job_id: str) -> JobT | None:
        return await fetch_first(tx, self._model, self._by_id, id=job_id)

    async def is_running(self, tx: Tx, job_id: str) -> bool:
        return bool(await tx.scalar(self._is_running, {"id": job_id}))

    async def lock(self, tx: Tx, job_id: str) -> bool:
        """Until the transaction ends. Returns whether the job is running."""
        return bool(await tx.scalar(self._lock, {"id": job_id}))

    async def add(self, tx: Tx, job: JobT, other_columns: dict[str, object]) -> None:
        values = {name: value for name, value in job if name in self._table.c and name != "created_at"}
        await tx.execute(insert(self._table), values | other_columns)

    async def save(self, tx: Tx, before: JobT, after: JobT) -> JobT:
        """Writes only the fields that differ, so counters that others advance meanwhile are safe."""
        changes = {name: new for name, new in after if name in self._table.c and new != getattr(before, name)}
        if "error" in changes:
            changes["details"] = {"error": encode(after.error)}
        if "status" in changes:
            changes["finished_at"] = func.now()
        if changes:
            await tx.execute(update(self._table).where(self._table.c.id == after.id).values(changes))
        return after
