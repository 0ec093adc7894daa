"""Versions. A trigger, made by the migrations, refuses to update or delete one."""

from typing import Any

from sqlalchemy import BigInteger, Column, Integer, Table, bindparam, insert, select

from domain.agents.versions import Version
from domain.paging import Page, Paging
from store import schema
from store.base import Tx, fetch_first, fetch_page

versions = Table(
    "versions",
    schema.metadata,
    schema.agent(primary_key=True),
    Column("version", Integer, primary_key=True),
    schema.text("name"),
    schema.text("description"),
    schema.json("definition"),
    schema.text("system_prompt"),
    schema.json("variables"),
    schema.text("compiled_prompt"),
    schema.text("prompt_source"),
    schema.text("generator_model", nullable=True),
    schema.text("author"),
    schema.created(),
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
