from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Float,
    Index,
    Integer,
    Table,
    Text,
    bindparam,
    false,
    func,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentQuery
from domain.paging import Page
from store.base import (
    Tx,
    counter_column,
    created_column,
    fetch_first,
    fetch_one,
    fetch_page,
    json_column,
    metadata,
    seq_column,
    text_column,
    time_column,
    unit_column,
    visible,
)

agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    seq_column(),
    text_column("name"),
    text_column("description"),
    json_column("definition"),
    text_column("system_prompt"),
    json_column("variables"),
    json_column("labels"),
    unit_column(),
    text_column("provider", nullable=True),
    text_column("model", nullable=True),
    Column("temperature", Float),
    Column("max_tokens", Integer),
    Column("max_turns", Integer, nullable=False),
    text_column("sandbox_profile"),
    json_column("skills"),
    json_column("mcp_servers"),
    json_column("tools"),
    json_column("hand_edited"),
    counter_column("definition_version"),
    counter_column("live_version"),
    Column("protected", Boolean, nullable=False, server_default=false()),
    text_column("template", nullable=True),
    counter_column("revision"),
    created_column(),
    created_column("updated_at"),
    time_column("archived_at"),
    Index(None, "seq"),
)

_current = select(agents).where(agents.c.archived_at.is_(None))
_by_id = _current.where(agents.c.id == bindparam("id"))
# NO KEY UPDATE, so that rows which refer to the agent can still be written meanwhile.
_locked_by_id = _by_id.with_for_update(key_share=True)


async def get(tx: Tx, agent_id: str, *, lock: bool = False) -> Agent | None:
    return await fetch_first(tx, Agent, _locked_by_id if lock else _by_id, id=agent_id)


async def name_of(tx: Tx, agent_id: str) -> str:
    """Also of an archived agent."""
    return str(await tx.scalar(select(agents.c.name).where(agents.c.id == agent_id)))


async def add(tx: Tx, agent_id: str, values: dict[str, Any]) -> Agent | None:
    """None if the id is taken."""
    query = insert(agents).values(**values, id=agent_id, definition_version=1, live_version=1, revision=1)
    return await fetch_first(tx, Agent, query.on_conflict_do_nothing().returning(agents))


async def change(tx: Tx, agent_id: str, values: dict[str, Any]) -> Agent:
    query = update(agents).where(agents.c.id == agent_id).returning(agents)
    return await fetch_one(
        tx, Agent, query.values(**values, revision=agents.c.revision + 1, updated_at=func.now())
    )


async def archive(tx: Tx, agent_id: str) -> None:
    await change(tx, agent_id, {"archived_at": func.now()})


async def page(tx: Tx, actor: Actor, query: AgentQuery) -> Page[Agent]:
    found = _current.where(visible(agents.c.org_unit_id, actor))
    if query.search:
        text = agents.c.id + " " + agents.c.name + " " + agents.c.description
        found = found.where(text.icontains(query.search, autoescape=True))
    if query.label:
        key, has_value, value = query.label.partition("=")
        label = agents.c.labels[key].as_string()
        found = found.where(label == value if has_value else label.is_not(None))
    return await fetch_page(tx, Agent, found, agents.c.seq, query)


def of_visible_agent(agent_id: ColumnElement[Any], actor: Actor) -> ColumnElement[bool]:
    """A filter for rows that concern an agent, or none."""
    hidden = select(agents.c.id).where(agents.c.id == agent_id, ~visible(agents.c.org_unit_id, actor))
    return ~hidden.correlate_except(agents).exists()


def of_own_agent(agent_id: ColumnElement[Any], actor: Actor) -> ColumnElement[bool]:
    """A filter for rows that concern an agent of the actor's own unit."""
    own = select(agents.c.id).where(agents.c.id == agent_id, agents.c.org_unit_id == actor.org_unit_id)
    return own.correlate_except(agents).exists()
