"""A run's record, from its start to its end."""

from collections.abc import Mapping, Sequence

from domain.access.actors import Actor
from domain.agents.compiler import fill
from domain.agents.variants import Variant
from domain.base import clip, new_id, replace
from domain.errors import Conflict, Invalid, NotFound
from domain.evaluations.usage import Usage
from domain.jobs import Origin, OutboxEntry
from domain.paging import Page
from domain.runs.knowledge import HINTS, hints_text
from domain.runs.runs import (
    RUN_AGENT,
    NewRun,
    Run,
    RunContext,
    RunQuery,
    RunState,
    RunStatus,
    RunWithTranscript,
)
from domain.runs.skills import skills_text
from domain.runs.tools import Grant
from domain.runs.transcripts import NewEntry
from domain.suites.cases import ChatMessage
from services.access import events, users
from services.agents import agents, variants
from services.runs import knowledge, mcp_servers, skills, workspaces
from services.runtime import outbox
from services.runtime.backend import Tx
from store.agents import agents as agent_store
from store.evaluations import evaluations
from store.runs import runs, transcripts

starting_files = runs.starting_files
ended_among = runs.ended_among


async def start(tx: Tx, actor: Actor, agent_id: str, new: NewRun, origin: Origin) -> Run:
    agent = await agents.find(tx, actor, agent_id, "writer")
    run_id, is_new = await outbox.claim(tx, actor, origin, RUN_AGENT, agent_id, new)
    if is_new:
        variant = await (
            variants.numbered(tx, agent, new.version) if new.version else variants.live(tx, agent)
        )
        setting = await _setting(tx, actor, agent.org_unit_id, run_id, new)
        run = await create(
            tx, run_id, actor.subject, variant, new.conversation, setting, workflow_id=origin.workflow_id
        )
        await outbox.start(tx, job_for(run), origin)
    return await get(tx, actor, agent_id, run_id)


async def create_trial(
    tx: Tx,
    actor: Actor,
    variant: Variant,
    request: NewRun,
    files: Mapping[str, str],
    *,
    evaluation_id: str | None = None,
    improvement_id: str | None = None,
) -> RunState:
    """Tries any variant in a scratch folder that starts with `files`. The caller starts its workflow."""
    agent = await agents.find(tx, actor, variant.agent_id, "writer")
    run_id = new_id()
    setting = await _setting(tx, actor, agent.org_unit_id, run_id, replace(request, workspace=None))
    trial = replace(setting, trial=True, evaluation_id=evaluation_id, improvement_id=improvement_id)
    return await create(tx, run_id, actor.subject, variant, request.conversation, trial, files=files)


async def create(
    tx: Tx,
    run_id: str,
    author: str,
    variant: Variant,
    messages: Sequence[ChatMessage],
    setting: RunContext,
    *,
    workflow_id: str | None = None,
    parent: RunState | None = None,
    ceiling: Grant | None = None,
    files: Mapping[str, str] | None = None,
) -> RunState:
    """Pins the record and opens its transcript. `ceiling` is what the parent may do."""
    allowed = variant.capabilities & ceiling.capabilities if ceiling else variant.capabilities
    if setting.trial:
        # Nobody can tell what a request or an MCP server would change out there.
        allowed = replace(allowed, network=False)
        variant = replace(variant, mcp_servers=[])
    viewer = setting.actor(variant.agent_id)
    request = next((each.content for each in reversed(messages) if each.role == "user"), "")
    await mcp_servers.resources.named(tx, viewer, variant.mcp_servers)
    taught = await skills.resources.named(tx, viewer, variant.skills) if allowed.skills else []
    notes = await knowledge.most_relevant(tx, viewer, request, HINTS) if allowed.knowledge else []
    opening = [
        NewEntry(role="system", content=fill(variant.prompt, variant.variables, setting.vars)),
        *([NewEntry(role="skills", content=skills_text(taught))] if taught else []),
        *([NewEntry(role="knowledge", content=hints_text(notes))] if notes else []),
        *(NewEntry(role=each.role, content=each.content) for each in messages),
    ]
    await runs.add(
        tx,
        {
            "id": run_id,
            "workflow_id": workflow_id or f"run-{variant.agent_id}-{run_id}",
            "author": author,
            "org_unit_id": setting.org_unit_id,
            "agent_id": variant.agent_id,
            "agent_version": variant.version,
            "parent_id": parent and parent.id,
            "depth": parent.depth + 1 if parent else 0,
            "listed": not setting.trial,
            "workspace": setting.workspace,
            "request": clip(request, 200),
            "usage": Usage(),
            "variant": replace(variant, capabilities=allowed),
            "setting": setting,
            "files": files,
            "hints": [note.id for note in notes],
        },
    )
    await transcripts.add(tx, run_id, 0, opening)
    run = await load(tx, run_id)
    await _announce(tx, run, "started", parent_id=run.parent_id)
    return run


def job_for(run: Run) -> OutboxEntry:
    return OutboxEntry(
        workflow=RUN_AGENT,
        workflow_id=run.workflow_id,
        record_id=run.id,
        input={"agent_id": run.agent_id, "run_id": run.id},
        summary=f"Run {run.agent_id} for {run.author}",
        agent_id=run.agent_id,
        agent_version=run.agent_version,
    )


async def load(tx: Tx, run_id: str, *, lock: bool = False) -> RunState:
    if run := await runs.get(tx, run_id, lock=lock):
        return run
    raise NotFound("There is no run “{id}”.", id=run_id)


async def get(tx: Tx, actor: Actor, agent_id: str, run_id: str) -> Run:
    await agents.find(tx, actor, agent_id)
    run = await load(tx, run_id)
    if run.agent_id != agent_id or not await _is_seen_by(tx, actor, run):
        raise NotFound("There is no run “{id}”.", id=run_id)
    return await outbox.with_waiting_on(tx, Run(**dict(run)))


async def with_transcript(
    tx: Tx, actor: Actor, agent_id: str, run_id: str, start: int = 0
) -> RunWithTranscript:
    """From position `start`. Going on from after the last entry seen misses none."""
    run = await get(tx, actor, agent_id, run_id)
    entries = await transcripts.read(tx, run_id, start)
    if run.status == "running":
        # Delegated runs end in any order, so an entry may still be due before one that is written.
        entries = [entry for position, entry in enumerate(entries, start) if entry.position == position]
    return RunWithTranscript(**dict(run), transcript=entries)


async def page(tx: Tx, actor: Actor, agent_id: str, query: RunQuery) -> Page[Run]:
    await agents.find(tx, actor, agent_id)
    return await runs.page(tx, actor, agent_id, query)


async def cancel(tx: Tx, actor: Actor, agent_id: str, run_id: str) -> Run:
    run = await get(tx, actor, agent_id, run_id)
    actor.require_role("writer")
    actor.require_owner(run.org_unit_id)
    if not await end(tx, run_id, "cancelled", error=f"Cancelled by {actor.subject}."):
        raise Conflict("The run has already ended.", code="already_ended")
    await outbox.stop(tx, run_id)
    return await get(tx, actor, agent_id, run_id)


async def end(tx: Tx, run_id: str, status: RunStatus, **values: object) -> bool:
    """Ends the record and those of its children. False if it had already ended."""
    if not await runs.close(tx, run_id, status=status, **values):
        return False
    run = await load(tx, run_id)
    await _announce(tx, run, status, turns=run.turns)
    for child_id in await runs.running_children(tx, run_id):
        await end(tx, child_id, "cancelled", error="The run that delegated it has ended.")
    return True


async def finish(tx: Tx, run_id: str, status: RunStatus, error: str | None) -> RunState:
    """For a workflow that is ending or has ended. A record that has ended stays as it is."""
    await end(tx, run_id, status, error=error)
    await outbox.close(tx, run_id)
    return await load(tx, run_id)


async def _is_seen_by(tx: Tx, actor: Actor, run: RunState) -> bool:
    """A trajectory case's run is a part of its result."""
    if run.setting.evaluation_id and (evaluation := await evaluations.get(tx, run.setting.evaluation_id)):
        agent = await agent_store.get(tx, evaluation.agent_id)
        return bool(
            agent and actor.sees(agent.org_unit_id) and evaluation.is_seen_by(actor, agent.org_unit_id)
        )
    return actor.sees(run.org_unit_id)


async def _setting(tx: Tx, actor: Actor, agent_unit: str | None, run_id: str, new: NewRun) -> RunContext:
    """The starter's unit, unless an admin reaches into another, whose work their own must not see."""
    workspace = (await workspaces.resources.named(tx, actor, [new.workspace]))[0] if new.workspace else None
    units = [agent_unit, workspace and workspace.org_unit_id]
    unit_id, lineage = actor.org_unit_id, actor.lineage
    for needed in units:
        if needed and needed not in lineage and (unit := await users.require_unit(tx, needed)):
            unit_id, lineage = unit.id, tuple(unit.lineage)
    if agent_unit and agent_unit not in lineage:
        raise Invalid("workspace: it belongs to an org unit that does not see this agent.")
    return RunContext(
        org_unit_id=unit_id,
        lineage=lineage,
        vars=new.vars,
        workspace=new.workspace,
        workspace_path=workspace.path if workspace else None,
        scratch_id=None if workspace else run_id,
    )


async def _announce(tx: Tx, run: RunState, what: str, **more: object) -> None:
    if not run.setting.trial:
        about = {"run_id": run.id, "agent_version": run.agent_version}
        await events.record(tx, run.author, f"run.{what}", run.agent_id, run.org_unit_id, **about, **more)
