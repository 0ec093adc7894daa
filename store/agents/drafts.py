from typing import Any

from sqlalchemy import Table, func, insert, select, update

from domain.agents.drafts import Draft
from store.base import Tx, job_columns, json_column, metadata

drafts = Table(
    "drafts",
    metadata,
    *job_columns(),
    json_column("request"),
    json_column("base", nullable=True),
    json_column("content", nullable=True),
)


async def add(tx: Tx, values: dict[str, Any]) -> None:
    await tx.execute(insert(drafts), values)


async def get(tx: Tx, draft_id: str) -> Draft | None:
    row = (await tx.execute(select(drafts).where(drafts.c.id == draft_id))).first()
    return None if row is None else Draft.model_validate(row._asdict() | (row.content or {}))


async def close(tx: Tx, draft_id: str, **values: object) -> bool:
    """False if it had already ended."""
    query = update(drafts).where(drafts.c.id == draft_id, drafts.c.status == "running")
    return bool((await tx.execute(query.values(**values, finished_at=func.now()))).rowcount)
