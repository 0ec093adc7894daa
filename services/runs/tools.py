"""What a run may do at this moment, and the two tools that act on the service itself."""

from domain.base import replace
from domain.errors import Conflict, Forbidden, NotFound
from domain.jobs import WORKFLOW_LOST, Origin
from domain.proposals.proposals import NewProposal, Provenance, candidate, require_effect
from domain.runs.runs import DELEGATION_DEPTH, PROPOSALS_IN_A_RUN, CallSlot, NewRun, RunState, Staging
from domain.runs.tools import AgentPropose, Delegate, Grant, Tool, ToolResult
from services.agents import agents, variants
from services.proposals import proposals
from services.runs import runs
from services.runtime.backend import Tx
from store.agents import agents as agent_store
from store.runs import runs as run_store
from store.runs import transcripts


async def grant(tx: Tx, run: RunState) -> Grant:
    """The run's pinned permissions, limited to what the agent and its parent runs have now."""
    agent = await agent_store.get(tx, run.agent_id)
    if agent is None or not run.actor.sees(agent.org_unit_id):
        raise Forbidden("The agent “{id}” was deleted, or moved to another org unit.", id=run.agent_id)
    granted = Grant.of(run.variant.capabilities, run.variant) & Grant.of(agent.definition.capabilities, agent)
    capabilities = granted.capabilities
    if run.parent_id:
        capabilities &= (await grant(tx, await runs.load(tx, run.parent_id))).capabilities
    if run.depth >= DELEGATION_DEPTH:
        capabilities = replace(capabilities, delegation=False)
    return replace(granted, capabilities=capabilities)


async def authorise(tx: Tx, run: RunState, name: str) -> tuple[Tool, Grant]:
    """Every tool call passes here first."""
    tool = run.tools.get(name)
    if tool is None:
        raise NotFound("There is no tool “{name}”.", name=name)
    granted = await grant(tx, run)
    if denial := granted.denial(tool):
        raise denial
    return tool, granted


async def delegate(tx: Tx, call: CallSlot, task: Delegate, granted: Grant) -> RunState:
    """Makes the child's record, once."""
    # With the lock, a parent that is ending either sees this child or stops it from being made.
    parent = await runs.load(tx, call.run_id, lock=True)
    if child := await run_store.table.get(tx, call.child_id):
        return child
    if parent.status != "running":
        raise Conflict("The run has already ended.")
    variant = await variants.live(tx, await agents.find(tx, parent.actor, task.agent_id))
    messages = NewRun(prompt=task.prompt).conversation
    identity = runs.lifecycle.identity(
        replace(parent.actor, subject=parent.author), variant.agent_id, call.child_id
    )
    setting = replace(parent.setting, staging=Staging())
    return await runs.create(tx, identity, variant, messages, setting, parent=parent, ceiling=granted)


async def child_result(tx: Tx, call: CallSlot) -> ToolResult:
    child = await runs.lifecycle.end_with_workflow(tx, call.child_id, "failed", WORKFLOW_LOST)
    if child.status == "completed":
        return ToolResult(content=child.answer or "")
    return ToolResult(status="error", content=f"The delegated run ended as {child.status}. {child.error}")


async def propose(tx: Tx, run: RunState, call: CallSlot, asked: AgentPropose) -> ToolResult:
    if await transcripts.successes(tx, run.id, "agent_propose") >= PROPOSALS_IN_A_RUN:
        raise Forbidden("A run files at most {limit} proposals.", limit=PROPOSALS_IN_A_RUN)
    evidence = {
        "run": {"id": run.id, "agent_id": run.agent_id, "version": run.agent_version, "author": run.author},
        "operation": {"workflow_id": run.workflow_id, "position": call.result_position},
        "knowledge": run.hints,
        "stated": asked.evidence,
    }
    new = NewProposal.model_validate(
        asked.model_dump(include={"problem", "change", "effect", "prompt"})
        | {"definition": asked.model_dump(include={"constraints", "completion"}), "evidence": evidence}
    )
    if run.setting.trial:
        agent = await agents.find(tx, run.actor, asked.agent_id)
        require_effect(agent, candidate(agent, new))
        return ToolResult(content="The proposal is in order. This run is a trial, so it was not filed.")
    origin = Origin(key=f"{run.id} {call.result_position}")
    provenance = Provenance(run_id=run.id, run_author=run.author)
    proposal = await proposals.file(tx, run.actor, asked.agent_id, new, origin, provenance=provenance)
    return ToolResult(content=f"Filed as proposal {proposal.id}. Nothing changes unless a person applies it.")
