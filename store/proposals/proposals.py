from typing import Any

from sqlalchemy import Column, Index, Integer, Select, Table, Text, func, select, update
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.paging import Page
from domain.proposals.proposals import Proposal, ProposalQuery
from store import schema
from store.agents.agents import agents
from store.base import Tx, fetch_first, fetch_one, fetch_page, visible

proposals = Table(
    "proposals",
    schema.metadata,
    Column("id", Text, primary_key=True),
    schema.seq(),
    schema.agent(),
    Column("base_version", Integer, nullable=False),
    schema.text("description"),
    schema.json("definition"),
    schema.text("prompt", nullable=True),
    schema.text("problem"),
    schema.text("change"),
    schema.text("effect"),
    schema.json("evidence", nullable=True),
    schema.added_json("evidence_run_ids", "[]"),
    Column("status", Text, nullable=False, server_default="pending"),
    schema.text("author"),
    schema.unit(),
    schema.created(),
    schema.time("decided_at"),
    schema.text("decided_by", nullable=True),
    schema.text("reason", nullable=True),
    schema.text("comparison_id", nullable=True),
    schema.text("workflow_id"),
    *(schema.text(name, nullable=True) for name in ("run_id", "run_author", "improvement_id")),
    Index(None, "agent_id", "seq"),
    Index(None, "status", "seq"),
)


async def add(tx: Tx, proposal: Proposal) -> Proposal | None:
    """None if the id is taken."""
    query = insert(proposals).values(vars(proposal) | {"created_at": func.now()})
    return await fetch_first(tx, Proposal, query.on_conflict_do_nothing().returning(proposals))


async def get(tx: Tx, proposal_id: str) -> Proposal | None:
    return await fetch_first(tx, Proposal, select(proposals).where(proposals.c.id == proposal_id))


async def save(tx: Tx, proposal: Proposal) -> Proposal:
    """The caller holds the agent's lock, or has only just filed it."""
    decided_at = proposal.decided_at or (func.now() if proposal.decided_by else None)
    query = update(proposals).where(proposals.c.id == proposal.id).returning(proposals)
    return await fetch_one(tx, Proposal, query.values(vars(proposal) | {"decided_at": decided_at}))


def seen_by(actor: Actor) -> Select[*tuple[Any, ...]]:
    found = select(proposals).join(agents, agents.c.id == proposals.c.agent_id)
    found = found.where(agents.c.archived_at.is_(None), visible(agents.c.org_unit_id, actor))
    if actor.role != "admin":
        decides = agents.c.org_unit_id.is_not_distinct_from(actor.org_unit_id)
        found = found.where(decides | visible(proposals.c.org_unit_id, actor))
    return found


async def pending(tx: Tx, actor: Actor) -> dict[str, int]:
    """How many wait for a decision, by agent."""
    query = seen_by(actor).with_only_columns(proposals.c.agent_id, func.count())
    rows = await tx.execute(query.where(proposals.c.status == "pending").group_by(proposals.c.agent_id))
    return {row[0]: row[1] for row in rows}


async def page(tx: Tx, actor: Actor, agent_id: str | None, query: ProposalQuery) -> Page[Proposal]:
    found = seen_by(actor)
    if agent_id:
        found = found.where(proposals.c.agent_id == agent_id)
    if query.status:
        found = found.where(proposals.c.status == query.status)
    return await fetch_page(tx, Proposal, found, proposals.c.seq, query)
