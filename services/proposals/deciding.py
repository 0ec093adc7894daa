"""Applying and rejecting. The API's routes, the pages and the workflow's signals all decide here."""

from itertools import groupby

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import replace
from domain.errors import NotFound, Refusal
from domain.messages import Message
from domain.proposals.deciding import (
    require_pending,
    require_reason,
    require_seen,
    require_unchanged,
    why_cannot_apply,
)
from domain.proposals.proposals import (
    DECIDED,
    Action,
    Applied,
    Proposal,
    Reason,
    Rejection,
    Review,
    candidate,
)
from services.agents import agents
from services.proposals import proposals, revising, views
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.agents import agents as agent_store
from store.proposals import proposals as proposal_store

_STOPPED = {
    "apply": Message("Its proposal was applied.", "cancelled"),
    "reject": Message("Its proposal was rejected.", "cancelled"),
}
# So that a decision takes no longer however many are stuck.
_LOOKED_AT = 20


async def decide(
    tx: Tx, actor: Actor, agent_id: str, proposal_id: str, action: Action, why: Reason
) -> Applied:
    agent = await agents.find_to_change(tx, actor, agent_id)
    stored = await _to_decide(tx, actor, agent, proposal_id)
    require_pending(stored)
    proposal = await views.on_latest(tx, agent, stored)
    require_unchanged(proposal, why.revision, why.comparison_id)
    if action == "apply":
        if refusal := why_cannot_apply(actor, agent, proposal):
            raise refusal
        comparison = await comparisons.load(tx, proposal.comparison_id) if proposal.comparison_id else None
        require_reason(await comparisons.verdict_on(tx, proposal), why)
        require_seen(actor, proposal, comparison, why)
        agent = await agents.save(tx, actor, agent, candidate(agent, proposal.proposed), "proposal")
    decided = await _settle(tx, actor, agent, proposal if action == "apply" else stored, action, why.reason)
    await _measure_ahead(tx, actor, agent, decided)
    return Applied(agent=agent, proposal=decided)


async def reject_all(tx: Tx, actor: Actor, agent_id: str | None, rejection: Rejection) -> list[Proposal]:
    """All or none. One that is rejected already stays as it is, so the request can be repeated."""
    owners = {each: agent_id or await _agent_of(tx, actor, each) for each in rejection.ids}
    rejected = []
    # In one order, as each agent is locked.
    for owner, proposal_ids in groupby(sorted(owners, key=owners.__getitem__), owners.__getitem__):
        agent = await agents.find_to_change(tx, actor, owner)
        for proposal_id in proposal_ids:
            proposal = await _to_decide(tx, actor, agent, proposal_id)
            if proposal.status != "rejected":
                require_pending(proposal)
                proposal = await _settle(tx, actor, agent, proposal, "reject", rejection.reason)
            rejected.append(proposal)
    return rejected


async def following(tx: Tx, actor: Actor, agent: Agent, decided: Proposal) -> Proposal | None:
    """Next in line after a decision: the oldest that has no conflict, and something left to change."""
    if decided.status == "pending" or not actor.may_decide(agent.org_unit_id):
        return None
    for each in await proposal_store.oldest_pending(tx, agent.id, _LOOKED_AT):
        if not (await views.on_latest(tx, agent, each)).is_stuck:
            return each
    return None


async def review(tx: Tx, proposal_id: str, refusal: Refusal | None = None) -> Review:
    """What the workflow needs to know. Its outbox entry goes when there is nothing left to wait for."""
    proposal = await proposals.load(tx, proposal_id)
    is_open = proposal.status == "pending" and await agent_store.get(tx, proposal.agent_id) is not None
    if not is_open:
        await outbox.remove(tx, proposal_id)
    review = Review(**proposal.model_dump(), is_open=is_open)
    return replace(review, ignored=str(refusal), ignored_code=refusal.code) if refusal else review


async def _to_decide(tx: Tx, actor: Actor, agent: Agent, proposal_id: str) -> Proposal:
    """The caller has locked the agent, which makes racing decisions take turns."""
    proposal = await proposals.find(tx, actor, agent, proposal_id)
    actor.require_human()
    return proposal


async def _agent_of(tx: Tx, actor: Actor, proposal_id: str) -> str:
    if agent_id := await proposal_store.agent_of(tx, actor, proposal_id):
        return agent_id
    raise NotFound("There is no proposal “{id}”.", id=proposal_id)


async def _settle(
    tx: Tx, actor: Actor, agent: Agent, proposal: Proposal, action: Action, reason: str | None
) -> Proposal:
    decided = replace(proposal, status=DECIDED[action], decided_by=actor.subject, reason=reason)
    decided = await proposal_store.save(tx, decided)
    await proposals.announce(tx, actor.subject, decided, decided.status, version=agent.definition_version)
    await outbox.stop(tx, decided.id)
    if decided.comparison_id and await comparisons.is_running(tx, decided.comparison_id):
        await comparisons.lifecycle.stop(tx, decided.comparison_id, _STOPPED[action])
    return decided


async def _measure_ahead(tx: Tx, actor: Actor, agent: Agent, decided: Proposal) -> None:
    """Only for a reviewer who goes from the oldest. In any other order it would often be wasted."""
    waiting = await following(tx, actor, agent, decided)
    is_in_order = not await proposal_store.was_overtaken(tx, decided)
    if waiting and is_in_order and waiting.created_at >= decided.created_at:
        await revising.catch_up(tx, actor, agent, waiting)
