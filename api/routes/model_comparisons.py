from fastapi import APIRouter

from api.caller import JobRequest, PageQuery, SignedIn, Wait
from domain.evaluations.model_comparisons import ModelComparison, NewModelComparison
from domain.paging import Listing
from services.evaluations import model_comparisons

router = APIRouter(prefix="/agents/{agent_id}/model-comparisons", tags=["model comparisons"])


class ModelComparisonList(Listing):
    model_comparisons: list[ModelComparison]


@router.post("", status_code=202, responses={200: {"model": ModelComparison}})
async def start_model_comparison(job: JobRequest, new: NewModelComparison) -> ModelComparison:
    """Evaluates each model on the same cases, and names the cheapest that is not measurably worse."""
    return await job.submit(model_comparisons.start, new, model_comparisons.get)


@router.get("")
async def list_model_comparisons(caller: SignedIn, agent_id: str, paging: PageQuery) -> ModelComparisonList:
    """The rows of one that is running show no progress here."""
    page = await caller.read(model_comparisons.page, agent_id, paging)
    return ModelComparisonList(model_comparisons=page.items, next_cursor=page.next_cursor)


@router.get("/{model_comparison_id}")
async def get_model_comparison(
    caller: SignedIn, agent_id: str, model_comparison_id: str, wait: Wait = 0
) -> ModelComparison:
    return await caller.wait(wait, model_comparisons.get, agent_id, model_comparison_id)


@router.post("/{model_comparison_id}/cancel")
async def cancel_model_comparison(
    caller: SignedIn, agent_id: str, model_comparison_id: str
) -> ModelComparison:
    return await caller.write(model_comparisons.cancel, agent_id, model_comparison_id)


@router.post("/{model_comparison_id}/repeat", status_code=202, responses={200: {"model": ModelComparison}})
async def repeat_model_comparison(job: JobRequest, model_comparison_id: str) -> ModelComparison:
    """Starts a new comparison of the same models, on today's agent and suite."""
    return await job.submit(model_comparisons.repeat, model_comparison_id, model_comparisons.get)


@router.post("/{model_comparison_id}/retry", status_code=202, responses={200: {"model": ModelComparison}})
async def retry_model_comparison(job: JobRequest, model_comparison_id: str) -> ModelComparison:
    """Starts a new comparison that keeps every grade of this one, and asks only for what is missing."""
    return await job.submit(model_comparisons.retry, model_comparison_id, model_comparisons.get)
