"""The engine, and what every feature's queries are made of."""

from collections.abc import Sequence
from typing import Any, TypeVar

import asyncpg
from pydantic import BaseModel
from pydantic_core import from_json, to_json
from sqlalchemy import BigInteger, ColumnElement, Executable, Select, any_, func, literal, true
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from domain.access.actors import Actor
from domain.paging import Page, Paging

Tx = AsyncConnection
Row = TypeVar("Row", bound=BaseModel)

# SQLSTATE classes: connection exception, sign-in refused, no such database, insufficient resources, and the
# server shutting down or starting.
_OUTAGE_STATES = ("08", "28", "3D", "53", "57P")


async def connect(url: str) -> asyncpg.Connection:
    """asyncpg reads the URL itself, so every libpq form works, `sslmode` included."""
    return await asyncpg.connect(url, timeout=5)


def create_engine(url: str) -> AsyncEngine:
    return create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: connect(url),
        pool_size=16,
        max_overflow=4,
        pool_use_lifo=True,
        hide_parameters=True,
        json_serializer=lambda value: to_json(value).decode(),
        json_deserializer=from_json,
    )


def is_outage(error: BaseException) -> bool:
    """Whether an error from a connection means that the database is away, not that the query is wrong."""
    if isinstance(error, DBAPIError):
        return error.connection_invalidated or (error.orig is not None and is_outage(error.orig))
    lost = isinstance(error, OSError | PoolTimeout | asyncpg.InterfaceError)
    return lost or str(getattr(error, "sqlstate", "")).startswith(_OUTAGE_STATES)


def among(column: ColumnElement[Any], values: Sequence[object]) -> ColumnElement[bool]:
    """Like IN, but one parameter and one prepared statement however many values there are."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def visible(org_unit_id: ColumnElement[Any], actor: Actor) -> ColumnElement[bool]:
    """`Actor.sees` as a filter."""
    return true() if actor.role == "admin" else org_unit_id.is_(None) | among(org_unit_id, actor.lineage)


def from_stored(model: type[Row], data: object) -> Row:
    """Ignores unknown keys at any depth: during a rolling upgrade, a newer release writes too."""
    return model.model_validate(data, extra="ignore")


def _from_fields(model: type[Row], fields: dict[str, Any]) -> Row:
    """Keys in a `details` column override other columns, such as `error` as a code and values."""
    return from_stored(model, fields | details if (details := fields.get("details")) else fields)


async def fetch_all(tx: Tx, model: type[Row], query: Executable, **parameters: object) -> list[Row]:
    rows = await tx.execute(query, parameters)
    names = list(rows.keys())
    return [_from_fields(model, dict(zip(names, row, strict=True))) for row in rows]


async def fetch_first(tx: Tx, model: type[Row], query: Executable, **parameters: object) -> Row | None:
    row = (await tx.execute(query, parameters)).first()
    return None if row is None else _from_fields(model, row._asdict())


async def fetch_one(tx: Tx, model: type[Row], query: Executable, **parameters: object) -> Row:
    return _from_fields(model, (await tx.execute(query, parameters)).one()._asdict())


async def fetch_page(
    tx: Tx,
    model: type[Row],
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int],
    paging: Paging,
    *,
    ascending: bool = False,
) -> Page[Row]:
    if paging.cursor:
        cursor = literal(int(paging.cursor), BigInteger)
        query = query.where(key > cursor if ascending else key < cursor)
    query = query.add_columns(key.label("page_key")).order_by(key if ascending else key.desc())
    rows = (await tx.execute(query.limit(paging.limit + 1))).all()
    items = [_from_fields(model, row._asdict()) for row in rows[: paging.limit]]
    return Page(items, str(rows[-2].page_key) if len(rows) > paging.limit else None)


async def lock(tx: Tx, name: str) -> None:
    """Waits for, and holds until the transaction ends, a lock that belongs to no row."""
    await tx.execute(func.pg_advisory_xact_lock(func.hashtextextended(name, 0)).select())
