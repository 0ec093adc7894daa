"""Versions. A trigger, made by the migrations, refuses to update or delete one."""

from typing import Any

from sqlalchemy import BigInteger, Column, Integer, Table, bindparam, insert, select

from domain.agents.versions import Version
from domain.paging import Page, Paging
from store.base import (
    Tx,
    agent_column,
    created_column,
    fetch_first,
    fetch_page,
    json_column,
    metadata,
    text_column,
)

versions = Table(
    "versions",
    metadata,
    agent_column(primary_key=True),
    Column("version", Integer, primary_key=True),
    text_column("name"),
    text_column("description"),
    json_column("definition"),
    text_column("system_prompt"),
    json_column("variables"),
    text_column("compiled_prompt"),
    text_column("prompt_source"),
    text_column("generator_model", nullable=True),
    text_column("author"),
    created_column(),
)

_by_number = select(versions).where(
    versions.c.agent_id == bindparam("agent_id"), versions.c.version == bindparam("number", type_=BigInteger)
)


async def add(tx: Tx, values: dict[str, Any]) -> None:
    await tx.execute(insert(versions), values)


async def get(tx: Tx, agent_id: str, number: int) -> Version | None:
    return await fetch_first(tx, Version, _by_number, agent_id=agent_id, number=number)


async def page(tx: Tx, agent_id: str, paging: Paging) -> Page[Version]:
    query = select(versions).where(versions.c.agent_id == agent_id)
    return await fetch_page(tx, Version, query, versions.c.version, paging)
