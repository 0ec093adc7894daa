from sqlalchemy import Table, func, select, update

from domain.agents.drafts import Draft, DraftContent
from store import schema
from store.base import Tx
from store.jobs import JobTable, job_columns

drafts = Table(
    "drafts",
    schema.metadata,
    *job_columns(),
    schema.json("request"),
    schema.json("base", nullable=True),
    schema.json("edits", nullable=True),
    schema.json("content", nullable=True),
)

_c = drafts.c
# A draft has content or an error, never both. Either is read as `details`, and so merged in.
_records = select(
    *(column for column in _c if column.name not in ("content", "details")),
    _c.request["agent_id"].as_string().label("agent_id"),
    func.coalesce(_c.details, _c.content).label("details"),
)
table = JobTable(Draft, drafts, _records)
get = table.get


async def set_content(tx: Tx, draft_id: str, content: DraftContent) -> None:
    await tx.execute(update(drafts).where(_c.id == draft_id).values(content=content))
