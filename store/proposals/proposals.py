from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    Integer,
    Select,
    Table,
    Text,
    bindparam,
    false,
    func,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import Version
from domain.paging import Page
from domain.proposals.proposals import Proposal, ProposalQuery
from store import schema
from store.agents.agents import agents
from store.agents.versions import versions
from store.base import Tx, among, fetch_all, fetch_first, fetch_one, fetch_page, visible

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
    schema.added_json("amended_by", "[]"),
    Column("auto_rebased", Boolean, nullable=False, server_default=false()),
    schema.text("change_digest", nullable=True),
    schema.text("measured_for", nullable=True),
    Index(None, "agent_id", "seq"),
    Index(None, "agent_id", "change_digest"),
    Index(None, "status", "seq"),
)

# Built once: making a statement of this many columns takes longer than running it.
_by_id = select(proposals).where(proposals.c.id == bindparam("proposal"))
_save = update(proposals).where(proposals.c.id == bindparam("proposal")).returning(proposals)
_decide = _save.values(decided_at=func.coalesce(proposals.c.decided_at, func.now()))


async def add(tx: Tx, proposal: Proposal) -> Proposal | None:
    """None if the id is taken."""
    query = insert(proposals).values(vars(proposal) | {"created_at": func.now()})
    return await fetch_first(tx, Proposal, query.on_conflict_do_nothing().returning(proposals))


async def get(tx: Tx, proposal_id: str) -> Proposal | None:
    return await fetch_first(tx, Proposal, _by_id, proposal=proposal_id)


async def save(tx: Tx, proposal: Proposal) -> Proposal:
    """The caller holds the agent's lock, or has only just filed it."""
    values = {name: getattr(proposal, name) for name in Proposal.model_fields if name != "decided_at"}
    query = _decide if proposal.decided_by else _save
    return await fetch_one(tx, Proposal, query, proposal=proposal.id, **values)


def seen_by(actor: Actor) -> Select[*tuple[Any, ...]]:
    found = select(proposals).join(agents, agents.c.id == proposals.c.agent_id)
    found = found.where(agents.c.archived_at.is_(None), visible(agents.c.org_unit_id, actor))
    if actor.role != "admin":
        decides = agents.c.org_unit_id.is_not_distinct_from(actor.org_unit_id)
        found = found.where(decides | visible(proposals.c.org_unit_id, actor))
    return found


async def agent_of(tx: Tx, actor: Actor, proposal_id: str) -> str | None:
    """None if the actor does not see the proposal."""
    query = seen_by(actor).with_only_columns(proposals.c.agent_id).where(proposals.c.id == proposal_id)
    agent_id: str | None = await tx.scalar(query)
    return agent_id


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


async def oldest_pending(tx: Tx, agent_id: str, limit: int) -> list[Proposal]:
    query = select(proposals).where(proposals.c.agent_id == agent_id, proposals.c.status == "pending")
    return await fetch_all(tx, Proposal, query.order_by(proposals.c.seq).limit(limit))


async def was_overtaken(tx: Tx, proposal: Proposal) -> bool:
    """Whether one that was filed later has been applied."""
    own = select(proposals.c.seq).where(proposals.c.id == proposal.id).correlate(None).scalar_subquery()
    later = select(proposals.c.id).where(proposals.c.agent_id == proposal.agent_id, proposals.c.seq > own)
    return bool(await tx.scalar(select(later.where(proposals.c.status == "applied").exists())))


async def agents_of(tx: Tx, listed: Sequence[Proposal]) -> dict[str, Agent]:
    query = select(agents).where(among(agents.c.id, list({each.agent_id for each in listed})))
    return {agent.id: agent for agent in await fetch_all(tx, Agent, query)}


async def bases_of(tx: Tx, listed: Sequence[Proposal]) -> dict[tuple[str, int], Version]:
    """By agent and number."""
    wanted = list({(each.agent_id, each.base_version) for each in listed})
    query = select(versions).where(tuple_(versions.c.agent_id, versions.c.version).in_(wanted))
    found = await fetch_all(tx, Version, query) if listed else []
    return {(each.agent_id, each.version): each for each in found}


async def duplicates(tx: Tx, actor: Actor, listed: Sequence[Proposal]) -> dict[str, str | None]:
    """For each that is pending, the first with the same change that it adds nothing to."""
    own, other = proposals.alias().c, proposals.c
    twins = seen_by(actor).where(other.agent_id == own.agent_id, other.change_digest == own.change_digest)
    # Rejecting one of two must not make the one that was kept a duplicate.
    twins = twins.where(
        ((other.status == "pending") & (other.seq < own.seq))
        | (other.status == "applied")
        | (other.decided_at < own.created_at)
    )
    first = twins.with_only_columns(other.id).order_by(other.seq).limit(1).scalar_subquery()
    ids = [each.id for each in listed if each.status == "pending"]
    return {row[0]: row[1] for row in await tx.execute(select(own.id, first).where(among(own.id, ids)))}
