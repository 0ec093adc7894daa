from fastapi import APIRouter

from api.caller import IfMatch, PageQuery, SignedIn
from domain.agents.releases import Promotion, Release, Rollback
from domain.paging import Listing
from services.agents import releases

router = APIRouter(prefix="/agents/{agent_id}", tags=["releases"])


class ReleaseList(Listing):
    releases: list[Release]
    rollback_to: Release | None
    """The release that a rollback would serve again."""


@router.get("/releases")
async def list_releases(caller: SignedIn, agent_id: str, paging: PageQuery) -> ReleaseList:
    """The first is live, while the agent is protected."""
    page = await caller.read(releases.page, agent_id, paging)
    target = await caller.read(releases.rollback_target, agent_id)
    return ReleaseList(releases=page.items, rollback_to=target, next_cursor=page.next_cursor)


@router.post("/releases", status_code=201)
async def promote(caller: SignedIn, agent_id: str, promotion: Promotion, if_match: IfMatch = None) -> Release:
    """Makes a version live, with the agent's bindings of today. `If-Match` takes the agent's ETag."""
    return await caller.write(releases.promote, agent_id, promotion, if_match)


@router.post("/rollback")
async def roll_back(
    caller: SignedIn, agent_id: str, rollback: Rollback | None = None, if_match: IfMatch = None
) -> Release:
    """Makes the release before live again. `If-Match` takes the agent's ETag."""
    return await caller.write(releases.roll_back, agent_id, rollback or Rollback(), if_match)
