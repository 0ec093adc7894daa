from domain.access.actors import Actor
from domain.agents.drafts import DRAFT_AGENT, Draft, DraftContent, NewDraft, require_visible
from domain.agents.rebuilds import brief, field_changes
from domain.base import replace
from domain.errors import Invalid, NotFound
from domain.jobs import Ending, Origin, OutboxEntry
from services.agents import agents
from services.runtime import outbox
from services.runtime.backend import Tx
from store.agents import drafts


async def start(tx: Tx, actor: Actor, new: NewDraft, origin: Origin) -> Draft:
    actor.require_role("writer")
    base = await agents.find(tx, actor, new.agent_id) if new.agent_id else None
    if base and not brief(base, new.description):
        raise Invalid("description: the agent has no purpose to rebuild from, so say what it is for.")
    draft_id, is_new = await outbox.claim(tx, actor, origin, DRAFT_AGENT, new)
    if is_new:
        job = OutboxEntry(
            workflow=DRAFT_AGENT,
            workflow_id=origin.workflow_id or f"draft-{draft_id}",
            record_id=draft_id,
            input={"description": new.description, "agent_id": new.agent_id, "draft_id": draft_id},
            summary=f"Draft {new.agent_id or 'an agent'} for {actor.subject}",
            agent_id=new.agent_id,
            agent_version=base.definition_version if base else None,
        )
        request = new.model_dump(include=set(NewDraft.model_fields))
        record = {"id": draft_id, "workflow_id": job.workflow_id, "request": request, "base": base}
        await drafts.add(tx, record | {"author": actor.subject, "org_unit_id": actor.org_unit_id})
        await outbox.start(tx, job, origin)
    return await load(tx, draft_id)


async def load(tx: Tx, draft_id: str) -> Draft:
    if draft := await drafts.get(tx, draft_id):
        return draft
    raise NotFound("There is no draft “{id}”.", id=draft_id)


async def get(tx: Tx, actor: Actor, draft_id: str) -> Draft:
    return await outbox.with_waiting_on(tx, require_visible(await drafts.get(tx, draft_id), actor, draft_id))


async def complete(tx: Tx, draft: Draft, content: DraftContent) -> Draft:
    if draft.base:
        content = replace(content, changes=field_changes(draft.base, content.fields()))
    return await _close(tx, draft.id, status="completed", content=content)


async def abandon(tx: Tx, draft_id: str, ending: Ending, error: str) -> Draft:
    return await _close(tx, draft_id, status=ending, error=error)


async def _close(tx: Tx, draft_id: str, **values: object) -> Draft:
    await drafts.close(tx, draft_id, **values)
    await outbox.close(tx, draft_id)
    return await load(tx, draft_id)
