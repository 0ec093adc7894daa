from domain.access import Actor
from domain.drafts import DRAFT_AGENT, Draft, DraftContent, NewDraft
from domain.errors import Invalid, NotFound
from domain.jobs import Ending, Job, Origin
from services import jobs
from services.backend import Tx
from store import drafts


async def start(tx: Tx, actor: Actor, new: NewDraft, origin: Origin) -> Draft:
    actor.require_role("writer")
    draft_id, is_new = await jobs.claim(tx, actor, origin, DRAFT_AGENT, new)
    if is_new:
        job = Job(
            workflow=DRAFT_AGENT,
            workflow_id=origin.workflow_id or f"draft-{draft_id}",
            record_id=draft_id,
            input={"description": new.description, "draft_id": draft_id},
            summary=f"Draft an agent for {actor.subject}",
        )
        request = new.model_dump(include=set(NewDraft.model_fields))
        author = {"author": actor.subject, "org_unit_id": actor.org_unit_id}
        await drafts.add(tx, {"id": draft_id, "workflow_id": job.workflow_id, "request": request, **author})
        await jobs.start(tx, job, origin)
    return await load(tx, draft_id)


async def load(tx: Tx, draft_id: str) -> Draft:
    if draft := await drafts.get(tx, draft_id):
        return draft
    raise NotFound("There is no draft “{id}”.", id=draft_id)


async def get(tx: Tx, actor: Actor, draft_id: str) -> Draft:
    draft = await load(tx, draft_id)
    if not (actor.owns(draft.org_unit_id) and actor.has_role("writer")):
        raise NotFound("There is no draft “{id}”.", id=draft_id)
    return await jobs.with_waiting_on(tx, draft)


async def completed(tx: Tx, actor: Actor, draft_id: str) -> Draft:
    draft = await get(tx, actor, draft_id)
    if draft.status != "completed":
        raise Invalid("draft_id: this draft is not complete.")
    return draft


async def complete(tx: Tx, draft_id: str, content: DraftContent) -> Draft:
    return await _close(tx, draft_id, status="completed", content=content)


async def abandon(tx: Tx, draft_id: str, ending: Ending, error: str) -> Draft:
    return await _close(tx, draft_id, status=ending, error=error)


async def _close(tx: Tx, draft_id: str, **values: object) -> Draft:
    await drafts.close(tx, draft_id, **values)
    await jobs.close(tx, draft_id)
    return await load(tx, draft_id)
