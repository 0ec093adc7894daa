"""Skills, notes, MCP servers and workspaces, whose tables share most columns and queries."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from sqlalchemy import Column, Computed, Index, Table, Text, cast, delete, func, select, update
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR, insert

from domain.access.actors import Actor
from domain.paging import Page, Paging
from domain.runs.mcp_servers import McpConnection, McpServer
from domain.runs.resources import Note, Resource, Workspace
from domain.runs.skills import Skill
from store import schema
from store.base import Tx, among, fetch_all, fetch_first, fetch_page, from_stored, visible

ResourceT = TypeVar("ResourceT", bound=Resource)


class ResourceTable(Generic[ResourceT]):
    def __init__(self, name: str, model: type[ResourceT], key: str, *columns: Column[Any] | Index) -> None:
        self.key = Column(key, Text, primary_key=True)
        common = (schema.seq(), schema.unit(), schema.text("author"), schema.created(), Index(None, "seq"))
        self._table = Table(name, schema.metadata, self.key, *columns, *common)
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


skills = ResourceTable("skills", Skill, "name", schema.text("description"), schema.text("content"))


# This configuration stems Russian and English, and knows the stop words of both.
_LANGUAGE = "russian"
_QUERY_CHARACTERS = 2000

notes = ResourceTable(
    "notes",
    Note,
    "id",
    schema.text("title"),
    schema.text("text"),
    Column("words", TSVECTOR, Computed(f"to_tsvector('{_LANGUAGE}', title || ' ' || text)", persisted=True)),
    Index(None, "words", postgresql_using="gin"),
)


async def most_relevant(tx: Tx, actor: Actor, text: str, count: int) -> list[Note]:
    c = notes.columns
    all_words = cast(func.plainto_tsquery(_LANGUAGE, text[:_QUERY_CHARACTERS]), Text)
    any_word = select(cast(func.replace(all_words, " & ", " | "), TSQUERY)).scalar_subquery()
    query = select(*c).where(c.words.bool_op("@@")(any_word), visible(c.org_unit_id, actor))
    best_first = func.ts_rank(c.words, any_word).desc()
    return await fetch_all(tx, Note, query.order_by(best_first, c.seq.desc()).limit(count))


mcp_servers = ResourceTable(
    "mcp_servers",
    McpServer,
    "name",
    schema.text("description"),
    schema.json("needs"),
    schema.text("transport"),
    schema.json("connection"),
)


async def connection(tx: Tx, name: str) -> McpConnection:
    return from_stored(
        McpConnection, await tx.scalar(select(mcp_servers.columns.connection).where(mcp_servers.key == name))
    )


workspaces = ResourceTable("workspaces", Workspace, "name", schema.text("path"))


async def all_folders(tx: Tx) -> list[Path]:
    return [Path(path) for path in await tx.scalars(select(workspaces.columns.path))]
