from fastapi import APIRouter, Response

from api.caller import PageQuery, RequestOrigin, SignedIn, Wait, accepted
from domain.paging import Listing
from domain.verdicts.comparisons import Comparison, NewComparison
from services.verdicts import comparisons

router = APIRouter(prefix="/agents/{agent_id}/comparisons", tags=["comparisons"])


class ComparisonList(Listing):
    comparisons: list[Comparison]


@router.post("", status_code=202, responses={200: {"model": Comparison}})
async def start_comparison(
    caller: SignedIn,
    agent_id: str,
    new: NewComparison,
    origin: RequestOrigin,
    response: Response,
    wait: Wait = 0,
) -> Comparison:
    started = await caller.write(comparisons.start, agent_id, new, origin)
    return accepted(await caller.wait(wait, comparisons.get, agent_id, started.id), response)


@router.get("")
async def list_comparisons(caller: SignedIn, agent_id: str, paging: PageQuery) -> ComparisonList:
    """The lists of cases are cut short here."""
    page = await caller.read(comparisons.page, agent_id, paging)
    return ComparisonList(comparisons=page.items, next_cursor=page.next_cursor)


@router.get("/{comparison_id}")
async def get_comparison(caller: SignedIn, agent_id: str, comparison_id: str, wait: Wait = 0) -> Comparison:
    return await caller.wait(wait, comparisons.get, agent_id, comparison_id)


@router.post("/{comparison_id}/cancel")
async def cancel_comparison(caller: SignedIn, agent_id: str, comparison_id: str) -> Comparison:
    return await caller.write(comparisons.cancel, agent_id, comparison_id)
