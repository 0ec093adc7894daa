from fastapi import APIRouter

from api.caller import JobRequest, PageQuery, SignedIn, Wait
from domain.paging import Listing
from domain.verdicts.comparisons import Comparison, NewComparison
from domain.verdicts.evolution import Evolution
from services.verdicts import comparisons, overview

router = APIRouter(prefix="/agents/{agent_id}", tags=["comparisons"])


class ComparisonList(Listing):
    comparisons: list[Comparison]


@router.post("/comparisons", status_code=202, responses={200: {"model": Comparison}})
async def start_comparison(job: JobRequest, new: NewComparison) -> Comparison:
    return await job.submit(comparisons.start, new, comparisons.get)


@router.get("/comparisons")
async def list_comparisons(caller: SignedIn, agent_id: str, paging: PageQuery) -> ComparisonList:
    """The lists of cases are cut short here."""
    page = await caller.read(comparisons.page, agent_id, paging)
    return ComparisonList(comparisons=page.items, next_cursor=page.next_cursor)


@router.get("/comparisons/{comparison_id}")
async def get_comparison(caller: SignedIn, agent_id: str, comparison_id: str, wait: Wait = 0) -> Comparison:
    return await caller.wait(wait, comparisons.get, agent_id, comparison_id)


@router.post("/comparisons/{comparison_id}/cancel")
async def cancel_comparison(caller: SignedIn, agent_id: str, comparison_id: str) -> Comparison:
    return await caller.write(comparisons.cancel, agent_id, comparison_id)


@router.post("/comparisons/{comparison_id}/repeat", status_code=202, responses={200: {"model": Comparison}})
async def repeat_comparison(job: JobRequest, comparison_id: str) -> Comparison:
    """Starts a new comparison that asks the same about today's sides, suite and judge."""
    return await job.submit(comparisons.repeat, comparison_id, comparisons.get)


@router.get("/evolution")
async def get_evolution(caller: SignedIn, agent_id: str) -> Evolution:
    return await caller.read(overview.evolution_of, agent_id)
