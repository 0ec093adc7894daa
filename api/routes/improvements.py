from fastapi import APIRouter

from api.caller import JobRequest, PageQuery, SignedIn, Wait
from domain.paging import Listing
from domain.proposals.improvements import Improvement, NewImprovement
from services.proposals import improvements

router = APIRouter(prefix="/agents/{agent_id}/improvements", tags=["improvements"])


class ImprovementList(Listing):
    improvements: list[Improvement]


@router.post("", status_code=202, responses={200: {"model": Improvement}})
async def start_improvement(job: JobRequest, new: NewImprovement | None = None) -> Improvement:
    """Looks for a small edit that fixes failing cases, and proposes it. It never changes the agent."""
    return await job.submit(improvements.start, new or NewImprovement(), improvements.get)


@router.get("")
async def list_improvements(caller: SignedIn, agent_id: str, paging: PageQuery) -> ImprovementList:
    page = await caller.read(improvements.page, agent_id, paging)
    return ImprovementList(improvements=page.items, next_cursor=page.next_cursor)


@router.get("/{improvement_id}")
async def get_improvement(
    caller: SignedIn, agent_id: str, improvement_id: str, wait: Wait = 0
) -> Improvement:
    return await caller.wait(wait, improvements.get, agent_id, improvement_id)


@router.post("/{improvement_id}/cancel")
async def cancel_improvement(caller: SignedIn, agent_id: str, improvement_id: str) -> Improvement:
    return await caller.write(improvements.cancel, agent_id, improvement_id)
