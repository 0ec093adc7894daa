from fastapi import APIRouter, Response

from api.agents import tagged
from api.caller import SignedIn
from domain.agents import Agent
from domain.rebuilds import Acceptance
from services import rebuilds

router = APIRouter(prefix="/agents/{agent_id}/rebuilds", tags=["drafts"])


@router.post("/{draft_id}/accept")
async def accept_rebuild(
    caller: SignedIn, agent_id: str, draft_id: str, choice: Acceptance, response: Response
) -> Agent:
    """Takes the chosen fields from a draft that was made with this `agent_id`."""
    return tagged(await caller.write(rebuilds.accept, agent_id, draft_id, choice), response)
