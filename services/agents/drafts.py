from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.drafts import (
    DRAFT_AGENT,
    Draft,
    DraftContent,
    HandEdits,
    NewDraft,
    require_completed,
    require_visible,
)
from domain.agents.rebuilds import Acceptance, accepting, brief, field_changes
from domain.base import replace
from domain.errors import Invalid, NotFound
from domain.jobs import Origin, OutboxEntry
from domain.messages import phrase
from services.agents import agents
from services.runtime import outbox
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from store.agents import drafts


class _Lifecycle(Lifecycle[Draft]):
    workflow, table, noun = DRAFT_AGENT, drafts.table, "draft"
    missing = phrase("There is no draft “{id}”.")

    def describe(self, job: Draft) -> tuple[str, int | None]:
        version = job.base.definition_version if job.base else None
        return f"Draft {job.agent_id or 'an agent'} for {job.author}", version

    def entry(self, job: Draft) -> OutboxEntry:
        entry = super().entry(job)
        return replace(entry, input=entry.input | {"description": job.request.description})


lifecycle = _Lifecycle()


async def start(tx: Tx, actor: Actor, new: NewDraft, origin: Origin, edits: HandEdits | None = None) -> Draft:
    actor.require_role("writer")
    base = await agents.find(tx, actor, new.agent_id) if new.agent_id else None
    if base and not brief(base, new.description):
        raise Invalid("description: the agent has no purpose to rebuild from, so say what it is for.")
    draft_id, is_new = await outbox.claim(tx, actor, origin, DRAFT_AGENT, new)
    if not is_new:
        return await lifecycle.load(tx, draft_id)
    draft = Draft(
        id=draft_id,
        workflow_id=origin.workflow_id or f"draft-{draft_id}",
        author=actor.subject,
        org_unit_id=actor.org_unit_id,
        request=NewDraft(**new.model_dump(include=set(NewDraft.model_fields))),
        base=base,
        edits=edits,
    )
    await drafts.table.add(tx, draft, {})
    return await lifecycle.enqueue(tx, await lifecycle.announce(tx, draft_id), origin)


async def get(tx: Tx, actor: Actor, draft_id: str) -> Draft:
    draft = require_visible(await drafts.get(tx, draft_id), actor, draft_id)
    return await lifecycle.with_waiting_on(tx, draft)


async def cancel(tx: Tx, actor: Actor, draft_id: str) -> Draft:
    await get(tx, actor, draft_id)
    return await lifecycle.cancel_as(tx, actor, draft_id)


async def complete(tx: Tx, draft: Draft, content: DraftContent) -> Draft:
    if draft.base:
        content = replace(content, changes=field_changes(draft.base, content.fields()))
    if await drafts.table.lock(tx, draft.id):
        await drafts.set_content(tx, draft.id, content)
    return await lifecycle.end_with_workflow(tx, draft.id, "completed", None)


async def accept_rebuild(tx: Tx, actor: Actor, agent_id: str, draft_id: str, choice: Acceptance) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    draft = require_completed(await get(tx, actor, draft_id))
    if draft.base is None or draft.base.id != agent_id:
        raise NotFound("The draft “{id}” is not a rebuild of this agent.", id=draft_id)
    if agent.prompt.source == "legacy":
        actor.require_human()
    fields = accepting(agent, draft.base, draft.changes, choice)
    return await agents.save(tx, actor, agent, fields, "ai", draft.generator_model)
