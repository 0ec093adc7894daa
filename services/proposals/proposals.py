"""Filing and deciding proposals. The API's routes and the workflow's signals both decide here."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.base import Slug, replace
from domain.errors import Conflict, Forbidden, NotFound, Refusal
from domain.jobs import Origin, OutboxEntry
from domain.messages import Message
from domain.paging import Page
from domain.proposals.proposals import (
    DECIDED,
    REVIEW_PROPOSAL,
    SETTLED,
    WORKFLOW_ID_PREFIX,
    Action,
    Applied,
    NewProposal,
    Proposal,
    ProposalQuery,
    ProposedChange,
    Provenance,
    Reason,
    Review,
    candidate,
    rebased,
    require_effect,
)
from domain.runs.runs import Run
from domain.verdicts.comparisons import Comparison
from services.access import events
from services.agents import agents, versions
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.agents import agents as agent_store
from store.proposals import proposals

_STOPPED = {
    "apply": Message("Its proposal was applied.", "cancelled"),
    "reject": Message("Its proposal was rejected.", "cancelled"),
}


async def file(
    tx: Tx,
    actor: Actor,
    agent_id: str,
    new: NewProposal,
    origin: Origin,
    *,
    provenance: Provenance | None = None,
    measured_by: Comparison | None = None,
) -> Proposal:
    """`measured_by` is a comparison that has already judged the change."""
    agent = await agents.find(tx, actor, agent_id, "writer")
    proposal_id, is_new = await outbox.claim(tx, actor, origin, REVIEW_PROPOSAL, agent_id, new)
    if origin.workflow_id and origin.workflow_id.startswith(WORKFLOW_ID_PREFIX):
        proposal_id = TypeAdapter(Slug).validate_python(origin.workflow_id.removeprefix(WORKFLOW_ID_PREFIX))
    if not is_new:
        return await load(tx, proposal_id)
    proposed = _checked(agent, new)
    cited = [(await runs.get(tx, actor, agent_id, each)).id for each in dict.fromkeys(new.evidence_run_ids)]
    filed = Proposal(
        **new.model_dump(include={"problem", "change", "effect", "evidence", "prompt"}),
        **dict(provenance or Provenance()),
        id=proposal_id,
        evidence_run_ids=cited,
        agent_id=agent_id,
        base_version=agent.definition_version,
        description=proposed.description,
        definition=proposed.definition,
        author=actor.subject,
        org_unit_id=actor.org_unit_id,
        comparison_id=measured_by.id if measured_by else None,
        workflow_id=origin.workflow_id or WORKFLOW_ID_PREFIX + proposal_id,
    )
    proposal = await proposals.add(tx, filed)
    if proposal is None:
        raise Conflict("There already is a proposal “{id}”.", id=proposal_id)
    await announce(tx, actor.subject, proposal, "proposed")
    entry = OutboxEntry(
        workflow=REVIEW_PROPOSAL,
        workflow_id=proposal.workflow_id,
        record_id=proposal.id,
        input={"proposal_id": proposal.id},
        summary=f"Review a proposal for {agent_id} by {actor.subject}",
        agent_id=agent_id,
        agent_version=proposal.base_version,
        stop_signal=SETTLED,
    )
    await outbox.add(tx, entry, origin)
    if measured_by:
        await comparisons.adopt(tx, measured_by, proposal.id)
        return proposal
    return await _measure(tx, actor, agent, proposal)


async def load(tx: Tx, proposal_id: str) -> Proposal:
    if proposal := await proposals.get(tx, proposal_id):
        return proposal
    raise NotFound("There is no proposal “{id}”.", id=proposal_id)


async def get(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> Proposal:
    return await _of(tx, actor, await agents.find(tx, actor, agent_id), proposal_id)


async def cited_runs(tx: Tx, actor: Actor, agent_id: str, run_ids: Sequence[str]) -> list[Run | None]:
    """None for each that is gone, or that the actor cannot see."""
    found: list[Run | None] = []
    for run_id in run_ids:
        try:
            found.append(await runs.get(tx, actor, agent_id, run_id))
        except NotFound:
            found.append(None)
    return found


async def page(tx: Tx, actor: Actor, agent_id: str | None, query: ProposalQuery) -> Page[Proposal]:
    """Without an agent, the inbox of all that the actor sees."""
    if agent_id:
        await agents.find(tx, actor, agent_id)
    return await proposals.page(tx, actor, agent_id, query)


async def decide(
    tx: Tx, actor: Actor, agent_id: str, proposal_id: str, action: Action, why: Reason
) -> Applied:
    # The lock on the agent also makes racing decisions take turns.
    agent = await agents.find_to_change(tx, actor, agent_id)
    proposal = await _pending(tx, actor, agent, proposal_id)
    actor.require_human()
    if why.comparison_id not in (None, proposal.comparison_id or ""):
        raise Conflict(
            "The proposal was rebased or measured again since you read it. Read it again first.",
            code="proposal_changed",
        )
    if action == "apply":
        if proposal.needs_another(actor, agent):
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
        verdict = await comparisons.verdict_on(tx, proposal)
        if verdict in ("regressed", "mixed") and not why.reason:
            raise Conflict(
                "reason: the verdict on this proposal is “{verdict}”. Give a reason to apply it anyway.",
                verdict=verdict,
                code="reason_required",
            )
        agent = await agents.save(tx, actor, agent, candidate(agent, proposal.proposed), "proposal")
    proposal = await proposals.save(
        tx, replace(proposal, status=DECIDED[action], decided_by=actor.subject, reason=why.reason)
    )
    await announce(tx, actor.subject, proposal, proposal.status, version=agent.definition_version)
    await outbox.stop(tx, proposal_id)
    if proposal.comparison_id:
        await comparisons.lifecycle.stop(tx, proposal.comparison_id, _STOPPED[action])
    return Applied(agent=agent, proposal=proposal)


async def rebase(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> Proposal:
    """Brings the proposal and its verdict up to date."""
    agent = await agents.find(tx, actor, agent_id, "writer", lock=True)
    proposal = await _pending(tx, actor, agent, proposal_id)
    if not actor.may_rebase(proposal.author, agent.org_unit_id):
        actor.require_owner(agent.org_unit_id)
    if proposal.base_version == agent.definition_version:
        measured = proposal.comparison_id and await comparisons.get(
            tx, actor, agent_id, proposal.comparison_id
        )
        return (
            proposal
            if measured and not measured.is_worth_repeating
            else await _measure(tx, actor, agent, proposal)
        )
    change = rebased(proposal, await versions.of(tx, agent, proposal.base_version), agent)
    proposed = _checked(agent, change)
    proposal = replace(
        proposal,
        base_version=agent.definition_version,
        description=proposed.description,
        definition=proposed.definition,
        prompt=change.prompt,
    )
    await announce(tx, actor.subject, proposal, "rebased")
    if proposal.comparison_id:
        await comparisons.lifecycle.stop(
            tx, proposal.comparison_id, Message("Its proposal was rebased.", "cancelled")
        )
    return await _measure(tx, actor, agent, proposal)


async def review(tx: Tx, proposal_id: str, refusal: Refusal | None = None) -> Review:
    """What the workflow needs to know. Its outbox entry goes when there is nothing left to wait for."""
    proposal = await load(tx, proposal_id)
    is_open = proposal.status == "pending" and await agent_store.get(tx, proposal.agent_id) is not None
    if not is_open:
        await outbox.remove(tx, proposal_id)
    review = Review(**proposal.model_dump(), is_open=is_open)
    return replace(review, ignored=str(refusal), ignored_code=refusal.code) if refusal else review


async def _measure(tx: Tx, actor: Actor, agent: Agent, proposal: Proposal) -> Proposal:
    # Whoever rebases it, the measurement belongs where the proposal does.
    actor = replace(actor, org_unit_id=proposal.org_unit_id)
    comparison_id = await comparisons.measure(
        tx, actor, agent, candidate(agent, proposal.proposed), proposal.id
    )
    return await proposals.save(tx, replace(proposal, comparison_id=comparison_id))


def _checked(agent: Agent, change: ProposedChange) -> AgentFields:
    proposed = candidate(agent, change)
    require_effect(agent, proposed)
    return proposed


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


async def announce(tx: Tx, subject: str, proposal: Proposal, what: str, **more: object) -> None:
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
