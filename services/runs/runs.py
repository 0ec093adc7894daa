"""A run's record, from its start to its end."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.variants import Variant
from domain.base import clip, replace
from domain.errors import Invalid
from domain.jobs import Identity
from domain.messages import Message, phrase
from domain.paging import Page
from domain.runs.resources import HINTS, hints_text
from domain.runs.runs import (
    REQUEST_CHARACTERS,
    RUN_AGENT,
    CallSlot,
    NewRun,
    Run,
    RunContext,
    RunQuery,
    RunState,
    RunWithTranscript,
    Staging,
)
from domain.runs.search import words
from domain.runs.skills import skill_texts
from domain.runs.tools import Grant
from domain.runs.transcripts import ChatMessage, Entry, NewEntry, OpenCall, OpenStatus, opening
from services.access import users
from services.agents import agents, variants
from services.runs import resources, workspaces
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from store.agents import agents as agent_store
from store.evaluations import evaluations
from store.runs import runs, search, transcripts

starting_files = runs.starting_files
ended_among = runs.ended_among


class _Lifecycle(Lifecycle[RunState]):
    workflow, table, noun, event_prefix = RUN_AGENT, runs.table, "run", "run"
    missing = phrase("There is no run “{id}”.")
    already_ended = phrase("The run has already ended.")
    events_are_private = True

    def describe(self, job: Run) -> tuple[str, int | None]:
        return f"Run {job.agent_id} for {job.author}", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: RunState, agent: Agent) -> bool:
        """A trajectory case's run is a part of its result."""
        if job.setting.evaluation_id and (
            evaluation := await evaluations.table.get(tx, job.setting.evaluation_id)
        ):
            evaluated = await agent_store.get(tx, evaluation.agent_id)
            return bool(
                evaluated
                and actor.sees(evaluated.org_unit_id)
                and evaluation.is_seen_by(actor, evaluated.org_unit_id)
            )
        return actor.sees(job.org_unit_id)

    def require_may_cancel(self, actor: Actor, job: Run, agent: Agent) -> None:
        actor.require_owner(job.org_unit_id)

    async def event_data(self, tx: Tx, job: RunState) -> Mapping[str, object] | None:
        about = job.model_dump(include={"agent_version", "parent_id" if job.status == "running" else "turns"})
        return None if job.setting.trial else {"run_id": job.id} | about

    async def wind_up(self, tx: Tx, job: RunState) -> RunState:
        for child_id in await runs.running_children(tx, job.id):
            await self.end(
                tx, child_id, "cancelled", Message("The run that delegated it has ended.", "cancelled")
            )
        if not job.setting.trial:
            await runs.set_words(tx, job.id, _words(await transcripts.read(tx, job.id)))
        return job


lifecycle = _Lifecycle()
load, get, end, cancel = lifecycle.load, lifecycle.get, lifecycle.end, lifecycle.cancel


@lifecycle.starts
async def start(tx: Tx, actor: Actor, agent: Agent, new: NewRun, identity: Identity) -> RunState:
    variant = await (variants.numbered(tx, agent, new.version) if new.version else variants.live(tx, agent))
    setting = await _setting(tx, actor, agent.org_unit_id, identity["id"], new)
    return await create(
        tx, identity, variant, new.conversation, setting, user_id=new.user_id, session_id=new.session_id
    )


async def create_trial(
    tx: Tx,
    actor: Actor,
    variant: Variant,
    request: NewRun,
    files: Mapping[str, str],
    *,
    run_id: str = "",
    staging: Staging | None = None,
    evaluation_id: str | None = None,
    improvement_id: str | None = None,
    last_line: str = "",
) -> RunState:
    """Tries any variant in a scratch folder that starts with `files`. The caller starts its workflow."""
    agent = await agents.find(tx, actor, variant.agent_id, "writer")
    identity = lifecycle.identity(actor, agent.id, run_id)
    setting = await _setting(tx, actor, agent.org_unit_id, identity["id"], replace(request, workspace=None))
    trial = replace(setting, trial=True, evaluation_id=evaluation_id, improvement_id=improvement_id)
    trial = replace(trial, staging=staging or Staging())
    return await create(tx, identity, variant, request.conversation, trial, files=files, last_line=last_line)


async def create(
    tx: Tx,
    identity: Identity,
    variant: Variant,
    messages: Sequence[ChatMessage],
    setting: RunContext,
    *,
    parent: RunState | None = None,
    ceiling: Grant | None = None,
    files: Mapping[str, str] | None = None,
    last_line: str = "",
    user_id: str | None = None,
    session_id: str | None = None,
) -> RunState:
    """Adds the record and opens its transcript. `ceiling` is what the parent may do."""
    allowed = variant.capabilities & ceiling.capabilities if ceiling else variant.capabilities
    if setting.trial:
        # A trial must have no outside effects, so it gets no network and no MCP servers.
        allowed = replace(allowed, network=False)
        variant = replace(variant, mcp_servers=[])
    viewer = setting.actor(variant.agent_id)
    request = next((each.content for each in reversed(messages) if each.role == "user"), "")
    await resources.mcp_servers.named(tx, viewer, variant.mcp_servers)
    variant = replace(variant, capabilities=allowed)
    # A run's own unit may have a skill that the agent's does not see.
    own_skills = skill_texts(await resources.skills.named(tx, viewer, variant.unpinned_skills))
    variant = replace(variant, skill_texts=variant.skill_texts | own_skills)
    notes = await resources.most_relevant(tx, viewer, request, HINTS) if allowed.knowledge else []
    entries = opening(variant, setting.vars, messages, hints_text(notes), last_line)
    run = RunState(
        **identity | {"org_unit_id": setting.org_unit_id},
        agent_id=variant.agent_id,
        agent_version=variant.version,
        parent_id=parent.id if parent else None,
        depth=parent.depth + 1 if parent else 0,
        workspace=setting.workspace,
        request=clip(request, REQUEST_CHARACTERS),
        user_id=parent.user_id if parent else user_id,
        session_id=parent.session_id if parent else session_id,
        variant=variant,
        setting=setting,
        hints=[note.id for note in notes],
    )
    await runs.add(tx, run, files, [] if setting.trial else _words(entries))
    await transcripts.add(tx, run.id, 0, entries)
    return await lifecycle.announce(tx, run.id)


async def with_transcript(
    tx: Tx, actor: Actor, agent_id: str, run_id: str, start: int = 0
) -> RunWithTranscript:
    """From position `start`. It stops at a gap, so that a polling client misses no entry."""
    run = await get(tx, actor, agent_id, run_id)
    entries = await transcripts.read(tx, run_id, start)
    if run.status == "running":
        # Delegated runs end in any order, so an entry may still be due before one that is written.
        entries = [entry for position, entry in enumerate(entries, start) if entry.position == position]
    return RunWithTranscript(**dict(run), transcript=entries, open_calls=await _open_calls(tx, run, entries))


async def page(tx: Tx, actor: Actor, agent_id: str, query: RunQuery) -> Page[Run]:
    await agents.find(tx, actor, agent_id)
    return await search.page(tx, actor, agent_id, query)


async def _open_calls(tx: Tx, run: RunState, entries: Sequence[Entry]) -> list[OpenCall]:
    """Only the last turn can have any. Traffic's calls were made elsewhere, and nothing more is known."""
    turn = next((each for each in reversed(entries) if each.role == "assistant"), None)
    if turn is None or run.source == "traffic":
        return []
    answered, found = {each.position for each in entries}, list[OpenCall]()
    for index, call in enumerate(turn.tool_calls):
        slot = CallSlot(run_id=run.id, position=turn.position, index=index)
        if slot.result_position in answered:
            continue
        child = await runs.table.get(tx, slot.child_id) if call.name == "delegate" else None
        may_have_begun = (
            child
            or run.dispatched >= slot.result_position
            # Filing is safe to repeat, so it leaves no mark. Calls are made in order.
            or (call.name == "agent_propose" and not found)
            # The record is older than what the run did.
            or run.error_code == "restored"
        )
        status: OpenStatus = (
            "awaited" if run.status == "running" else "unknown" if may_have_begun else "not_made"
        )
        found.append(
            OpenCall(
                position=slot.result_position,
                tool=call.name,
                status=status,
                child_id=child.id if child else None,
            )
        )
    return found


def _words(entries: Sequence[NewEntry]) -> list[str]:
    said = [each.content for each in entries if each.role in ("user", "assistant", "tool")]
    return words([*said, *(call.arguments for each in entries for call in each.tool_calls)])


async def _setting(tx: Tx, actor: Actor, agent_unit: str | None, run_id: str, new: NewRun) -> RunContext:
    """A run is in its starter's unit. If an admin starts it for another unit, it belongs to that one."""
    workspace = (await workspaces.registered.named(tx, actor, [new.workspace]))[0] if new.workspace else None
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
        began_at=datetime.now(UTC),
    )
