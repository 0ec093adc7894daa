"""Filing and finding proposals, and what every change to one goes through."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import Slug, replace
from domain.errors import Conflict, NotFound
from domain.jobs import Origin, OutboxEntry
from domain.proposals.proposals import (
    REVIEW_PROPOSAL,
    SETTLED,
    SUMMARY,
    WORKFLOW_ID_PREFIX,
    NewProposal,
    Proposal,
    Provenance,
    candidate,
    require_effect,
)
from domain.proposals.rebasing import change_digest
from domain.runs.runs import Run
from domain.verdicts.comparisons import Comparison
from services.access import events
from services.agents import agents
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons, freshness
from store.proposals import proposals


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
    proposed = candidate(agent, new)
    require_effect(agent, proposed)
    cited = [(await runs.get(tx, actor, agent_id, each)).id for each in dict.fromkeys(new.evidence_run_ids)]
    filed = Proposal(
        **new.model_dump(include={*SUMMARY, "evidence", "prompt"}),
        **dict(provenance or Provenance()),
        id=proposal_id,
        evidence_run_ids=cited,
        agent_id=agent_id,
        base_version=agent.definition_version,
        description=proposed.description,
        definition=proposed.definition,
        change_digest=change_digest(agent, new),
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
    return await measure(tx, actor, agent, proposal)


async def load(tx: Tx, proposal_id: str) -> Proposal:
    if proposal := await proposals.get(tx, proposal_id):
        return proposal
    raise NotFound("There is no proposal “{id}”.", id=proposal_id)


async def find(tx: Tx, actor: Actor, agent: Agent, proposal_id: str) -> Proposal:
    """As it is stored. One that the actor may not see is reported as not found."""
    proposal = await load(tx, proposal_id)
    if proposal.agent_id != agent.id or not actor.sees_proposal(proposal.org_unit_id, agent.org_unit_id):
        raise NotFound("There is no proposal “{id}”.", id=proposal_id)
    return proposal


async def cited_runs(tx: Tx, actor: Actor, agent_id: str, run_ids: Sequence[str]) -> list[Run | None]:
    """None for each that is gone, or that the actor cannot see."""
    found: list[Run | None] = []
    for run_id in run_ids:
        try:
            found.append(await runs.get(tx, actor, agent_id, run_id))
        except NotFound:
            found.append(None)
    return found


async def measure(tx: Tx, actor: Actor, agent: Agent, proposal: Proposal) -> Proposal:
    """Saves it with a new comparison, or with none if the agent has no cases."""
    # Whoever causes it, the measurement belongs where the proposal does.
    actor = replace(actor, org_unit_id=proposal.org_unit_id)
    # Read first, so that a suite which is saved meanwhile counts as new.
    today = await (await freshness.Today.of(tx, agent)).digest()
    comparison_id = await comparisons.measure(
        tx, actor, agent, candidate(agent, proposal.proposed), proposal.id
    )
    return await proposals.save(tx, replace(proposal, comparison_id=comparison_id, measured_for=today))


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
