from fastapi import APIRouter, Response

from api.caller import SignedIn
from api.routes.agents import tagged
from domain.agents.agents import Agent
from domain.agents.rebuilds import Acceptance
from services.agents import rebuilds

router = APIRouter(prefix="/agents/{agent_id}/rebuilds", tags=["drafts"])


@router.post("/{draft_id}/accept")
async def accept_rebuild(
    caller: SignedIn, agent_id: str, draft_id: str, choice: Acceptance, response: Response
) -> Agent:
    """Takes the chosen fields from a draft that was made with this `agent_id`."""
    return tagged(await caller.write(rebuilds.accept, agent_id, draft_id, choice), response)
