import sqlalchemy as sa

from domain.evaluations.model_comparisons import ModelBasis, ModelComparison
from domain.paging import Page, Paging
from store import schema
from store.base import Tx, fetch_page, from_stored
from store.jobs import JobTable, job_columns

model_comparisons = sa.Table(
    "model_comparisons",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    sa.Column("agent_version", sa.Integer, nullable=False),
    schema.text("suite_revision"),
    *map(schema.json, ("basis", "tags", "judge", "models")),
    *map(schema.counter, ("cases", "skipped_checks", "repeats")),
    sa.Column("concurrency", sa.Integer),
    sa.Index(None, "agent_id", "seq"),
)

_c = model_comparisons.c
_records = sa.select(*(column for column in _c if column.name != "basis"))
table = JobTable(ModelComparison, model_comparisons, _records)


async def add(tx: Tx, comparison: ModelComparison, basis: ModelBasis) -> None:
    await table.add(tx, comparison, {"basis": basis})


async def basis_of(tx: Tx, comparison_id: str) -> ModelBasis:
    return from_stored(ModelBasis, await tx.scalar(sa.select(_c.basis).where(_c.id == comparison_id)))


async def page(tx: Tx, agent_id: str, paging: Paging) -> Page[ModelComparison]:
    return await fetch_page(tx, ModelComparison, _records.where(_c.agent_id == agent_id), _c.seq, paging)
