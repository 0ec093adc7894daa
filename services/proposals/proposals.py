"""Filing and deciding proposals. The API's routes and the workflow's signals both decide here."""

from pydantic import TypeAdapter

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import Slug, replace
from domain.errors import Conflict, Forbidden, NotFound
from domain.jobs import Origin, OutboxEntry
from domain.paging import Page
from domain.proposals.proposals import (
    REVIEW_PROPOSAL,
    SETTLED,
    WORKFLOW_ID_PREFIX,
    Action,
    Applied,
    NewProposal,
    Proposal,
    ProposalQuery,
    ProposedChange,
    Review,
    candidate,
    rebased,
    require_effect,
)
from services.access import events
from services.agents import agents, versions
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.agents import agents as agent_store
from store.proposals import proposals


async def file(
    tx: Tx, actor: Actor, agent_id: str, new: NewProposal, origin: Origin, *, measured_by: str | None = None
) -> Proposal:
    """`measured_by` is a comparison that has already judged the change."""
    agent = await agents.find(tx, actor, agent_id, "writer")
    proposal_id, is_new = await outbox.claim(tx, actor, origin, REVIEW_PROPOSAL, agent_id, new)
    if origin.workflow_id and origin.workflow_id.startswith(WORKFLOW_ID_PREFIX):
        proposal_id = TypeAdapter(Slug).validate_python(origin.workflow_id.removeprefix(WORKFLOW_ID_PREFIX))
    if not is_new:
        return await load(tx, proposal_id)
    proposal = await proposals.add(
        tx,
        {
            **new.model_dump(include={"problem", "change", "effect", "evidence"}),
            **_pinned(agent, new),
            "id": proposal_id,
            "agent_id": agent_id,
            "author": actor.subject,
            "org_unit_id": actor.org_unit_id,
            "workflow_id": origin.workflow_id or WORKFLOW_ID_PREFIX + proposal_id,
        },
    )
    if proposal is None:
        raise Conflict("There already is a proposal “{id}”.", id=proposal_id)
    await _announce(tx, actor.subject, proposal, "proposed")
    job = OutboxEntry(
        workflow=REVIEW_PROPOSAL,
        workflow_id=proposal.workflow_id,
        record_id=proposal.id,
        input={"proposal_id": proposal.id},
        summary=f"Review a proposal for {agent_id} by {actor.subject}",
        agent_id=agent_id,
        agent_version=proposal.base_version,
        stop_signal=SETTLED,
    )
    await outbox.start(tx, job, origin)
    if measured_by:
        await comparisons.adopt(tx, measured_by, proposal.id)
        return await proposals.change(tx, proposal.id, comparison_id=measured_by)
    return await _measure(tx, actor, agent, proposal)


async def load(tx: Tx, proposal_id: str) -> Proposal:
    if proposal := await proposals.get(tx, proposal_id):
        return proposal
    raise NotFound("There is no proposal “{id}”.", id=proposal_id)


async def get(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> Proposal:
    return await _of(tx, actor, await agents.find(tx, actor, agent_id), proposal_id)


async def page(tx: Tx, actor: Actor, agent_id: str | None, query: ProposalQuery) -> Page[Proposal]:
    """Without an agent, the inbox of all that the actor sees."""
    if agent_id:
        await agents.find(tx, actor, agent_id)
    return await proposals.page(tx, actor, agent_id, query)


async def decide(
    tx: Tx, actor: Actor, agent_id: str, proposal_id: str, action: Action, reason: str | None = None
) -> Applied:
    # The lock on the agent also makes racing decisions take turns.
    agent = await agents.find_to_change(tx, actor, agent_id)
    proposal = await _pending(tx, actor, agent, proposal_id)
    actor.require_human()
    if action == "apply":
        if agent.protected and proposal.is_by(actor.subject):
            raise Forbidden(
                "On a protected agent, someone else must apply your proposal.", code="own_proposal"
            )
        if agent.definition_version != proposal.base_version:
            raise Conflict(
                "The proposal is based on version {base}, and the agent is at {current}. Rebase it first.",
                base=proposal.base_version,
                current=agent.definition_version,
                code="base_version_stale",
            )
        agent = await agents.save(tx, actor, agent, candidate(agent, proposal.proposed), "proposal")
    proposal = await proposals.decide(
        tx, proposal_id, "applied" if action == "apply" else "rejected", actor.subject, reason
    )
    await _announce(tx, actor.subject, proposal, proposal.status, version=agent.definition_version)
    await outbox.stop(tx, proposal_id)
    if proposal.comparison_id:
        await comparisons.stop(tx, proposal.comparison_id, f"Its proposal was {proposal.status}.")
    return Applied(agent=agent, proposal=proposal)


async def rebase(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> Proposal:
    agent = await agents.find(tx, actor, agent_id, "writer", lock=True)
    proposal = await _pending(tx, actor, agent, proposal_id)
    if actor.subject != proposal.author:
        actor.require_owner(agent.org_unit_id)
    if proposal.base_version == agent.definition_version:
        return proposal if proposal.comparison_id else await _measure(tx, actor, agent, proposal)
    change = rebased(proposal, await versions.of(tx, agent, proposal.base_version), agent)
    proposal = await proposals.change(tx, proposal_id, **_pinned(agent, change))
    await _announce(tx, actor.subject, proposal, "rebased")
    if proposal.comparison_id:
        await comparisons.stop(tx, proposal.comparison_id, "Its proposal was rebased.")
    return await _measure(tx, actor, agent, proposal)


async def review(tx: Tx, proposal_id: str, ignored: str | None = None) -> Review:
    """What the workflow needs to know. Its job is closed when there is nothing left to wait for."""
    proposal = await load(tx, proposal_id)
    is_open = proposal.status == "pending" and await agent_store.get(tx, proposal.agent_id) is not None
    if not is_open:
        await outbox.close(tx, proposal_id)
    return Review(**proposal.model_dump(), is_open=is_open, ignored=ignored)


async def ignore_signal(tx: Tx, proposal: Proposal, action: str, cause: str) -> None:
    await _announce(tx, "(signal)", proposal, "signal_ignored", signal=action, cause=cause)


async def _measure(tx: Tx, actor: Actor, agent: Agent, proposal: Proposal) -> Proposal:
    # Whoever rebases it, the measurement belongs where the proposal does.
    actor = replace(actor, org_unit_id=proposal.org_unit_id)
    comparison_id = await comparisons.measure(
        tx, actor, agent, candidate(agent, proposal.proposed), proposal.id
    )
    return await proposals.change(tx, proposal.id, comparison_id=comparison_id)


def _pinned(agent: Agent, change: ProposedChange) -> dict[str, object]:
    proposed = candidate(agent, change)
    require_effect(agent, proposed)
    return {
        "base_version": agent.definition_version,
        "description": proposed.description,
        "definition": proposed.definition,
        "prompt": change.prompt,
    }


async def _of(tx: Tx, actor: Actor, agent: Agent, proposal_id: str) -> Proposal:
    proposal = await load(tx, proposal_id)
    if proposal.agent_id != agent.id or not actor.sees_proposal(proposal.org_unit_id, agent.org_unit_id):
        raise NotFound("There is no proposal “{id}”.", id=proposal_id)
    return proposal


async def _pending(tx: Tx, actor: Actor, agent: Agent, proposal_id: str) -> Proposal:
    proposal = await _of(tx, actor, agent, proposal_id)
    if proposal.status != "pending":
        raise Conflict(
            "The proposal was already decided by {subject}.",
            subject=proposal.decided_by,
            code="already_decided",
        )
    return proposal


async def _announce(tx: Tx, subject: str, proposal: Proposal, what: str, **more: object) -> None:
    await events.record(
        tx,
        subject,
        f"agent.definition.{what}",
        proposal.agent_id,
        proposal.org_unit_id,
        proposal_id=proposal.id,
        base_version=proposal.base_version,
        **more,
    )
