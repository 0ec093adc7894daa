"""The table and the queries that skills, notes, MCP servers and workspaces each have."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import Column, Index, Table, Text, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.paging import Page, Paging
from domain.runs.resources import Resource
from store.base import (
    Tx,
    among,
    created_column,
    fetch_all,
    fetch_first,
    fetch_page,
    metadata,
    seq_column,
    text_column,
    unit_column,
    visible,
)

ResourceT = TypeVar("ResourceT", bound=Resource)


class ResourceTable(Generic[ResourceT]):
    def __init__(self, name: str, model: type[ResourceT], key: str, *columns: Column[Any] | Index) -> None:
        self.key = Column(key, Text, primary_key=True)
        common = (seq_column(), unit_column(), text_column("author"), created_column(), Index(None, "seq"))
        self._table = Table(name, metadata, self.key, *columns, *common)
        self.columns = self._table.c
        self._model = model
        self._fields = [self.columns[field] for field in model.model_fields]

    async def add(self, tx: Tx, values: dict[str, Any]) -> ResourceT | None:
        """None if the key is taken."""
        query = insert(self._table).values(values).on_conflict_do_nothing()
        return await fetch_first(tx, self._model, query.returning(*self._fields))

    async def get_each(self, tx: Tx, actor: Actor, keys: Sequence[str]) -> dict[str, ResourceT]:
        query = select(*self._fields).where(among(self.key, keys), visible(self.columns.org_unit_id, actor))
        return {getattr(item, self.key.name): item for item in await fetch_all(tx, self._model, query)}

    async def page(self, tx: Tx, actor: Actor, paging: Paging) -> Page[ResourceT]:
        query = select(*self._fields).where(visible(self.columns.org_unit_id, actor))
        return await fetch_page(tx, self._model, query, self.columns.seq, paging)

    async def change(self, tx: Tx, key: str, values: dict[str, Any]) -> None:
        await tx.execute(update(self._table).where(self.key == key).values(values))

    async def remove(self, tx: Tx, key: str) -> None:
        await tx.execute(delete(self._table).where(self.key == key))
