from fastapi import APIRouter, Response

from api.caller import LONGEST_WAIT, RequestOrigin, SignedIn, Wait, accepted, with_etag
from domain.agents.agents import Agent
from domain.agents.drafts import Draft, NewDraft
from domain.agents.rebuilds import Acceptance
from domain.errors import ModelFailed
from services.agents import drafts

router = APIRouter(prefix="/agents", tags=["drafts"])


@router.post("/draft", responses={202: {"model": Draft}})
async def draft_agent(
    caller: SignedIn, new: NewDraft, origin: RequestOrigin, response: Response, wait: Wait = LONGEST_WAIT / 2
) -> Draft:
    """Stores no agent. To make one, POST the fields with `draft_id`. With `agent_id`, it is a rebuild."""
    started = await caller.write(drafts.start, new, origin)
    draft = await caller.wait(wait, drafts.get, started.id)
    if draft.status == "failed":
        raise ModelFailed("The model gave no draft. {cause}", cause=draft.error)
    return accepted(draft, response)


@router.get("/drafts/{draft_id}")
async def get_draft(caller: SignedIn, draft_id: str, wait: Wait = 0) -> Draft:
    return await caller.wait(wait, drafts.get, draft_id)


@router.post("/drafts/{draft_id}/cancel")
async def cancel_draft(caller: SignedIn, draft_id: str) -> Draft:
    return await caller.write(drafts.cancel, draft_id)


@router.post("/{agent_id}/rebuilds/{draft_id}/accept")
async def accept_rebuild(
    caller: SignedIn, agent_id: str, draft_id: str, choice: Acceptance, response: Response
) -> Agent:
    """Takes the chosen fields from a draft that was made with this `agent_id`."""
    return with_etag(await caller.write(drafts.accept_rebuild, agent_id, draft_id, choice), response)
