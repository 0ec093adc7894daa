from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import RequestOrigin, SignedIn, Wait, accepted
from domain.evaluations.evaluations import Evaluation, EvaluationQuery, NewEvaluation
from domain.evaluations.results import ResultQuery, ResultWithCase
from domain.paging import Listing
from services.evaluations import evaluations

router = APIRouter(prefix="/agents/{agent_id}/evaluations", tags=["evaluations"])


class EvaluationList(Listing):
    runs: list[Evaluation]


class ResultList(Listing):
    cases: list[ResultWithCase]


@router.post("", status_code=202, responses={200: {"model": Evaluation}})
async def start_evaluation(
    caller: SignedIn,
    agent_id: str,
    origin: RequestOrigin,
    response: Response,
    new: NewEvaluation | None = None,
    wait: Wait = 0,
) -> Evaluation:
    started = await caller.write(evaluations.start, agent_id, new or NewEvaluation(), origin)
    return accepted(await caller.wait(wait, evaluations.get, agent_id, started.id), response)


@router.get("")
async def list_evaluations(
    caller: SignedIn, agent_id: str, query: Annotated[EvaluationQuery, Query()]
) -> EvaluationList:
    page = await caller.read(evaluations.page, agent_id, query)
    return EvaluationList(runs=page.items, next_cursor=page.next_cursor)


@router.get("/{evaluation_id}")
async def get_evaluation(caller: SignedIn, agent_id: str, evaluation_id: str, wait: Wait = 0) -> Evaluation:
    return await caller.wait(wait, evaluations.get, agent_id, evaluation_id)


@router.get("/{evaluation_id}/cases")
async def list_results(
    caller: SignedIn, agent_id: str, evaluation_id: str, query: Annotated[ResultQuery, Query()]
) -> ResultList:
    """In the suite's order, as far as they have ended."""
    page = await caller.read(evaluations.result_page, agent_id, evaluation_id, query)
    return ResultList(cases=page.items, next_cursor=page.next_cursor)


@router.post("/{evaluation_id}/cancel")
async def cancel_evaluation(caller: SignedIn, agent_id: str, evaluation_id: str) -> Evaluation:
    return await caller.write(evaluations.cancel, agent_id, evaluation_id)
