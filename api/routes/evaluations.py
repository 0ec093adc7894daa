from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from api.caller import JobRequest, SignedIn, Wait, attachment
from domain.evaluations.evaluations import Evaluation, EvaluationQuery, NewEvaluation
from domain.evaluations.external import ExternalRun
from domain.evaluations.reports import REPORT_FILES, ReportFormat
from domain.evaluations.results import ResultQuery, ResultWithCase
from domain.evaluations.tags import TagBreakdown
from domain.paging import Listing
from services.evaluations import evaluations, external, reports

router = APIRouter(prefix="/agents/{agent_id}", tags=["evaluations"])


class EvaluationList(Listing):
    runs: list[Evaluation]


class ResultList(Listing):
    cases: list[ResultWithCase]


@router.post("/evaluations", status_code=202, responses={200: {"model": Evaluation}})
async def start_evaluation(job: JobRequest, new: NewEvaluation | None = None) -> Evaluation:
    return await job.submit(evaluations.start, new or NewEvaluation(), evaluations.get)


@router.get("/evaluations")
async def list_evaluations(
    caller: SignedIn, agent_id: str, query: Annotated[EvaluationQuery, Query()]
) -> EvaluationList:
    page = await caller.read(evaluations.page, agent_id, query)
    return EvaluationList(runs=page.items, next_cursor=page.next_cursor)


@router.get("/evaluations/{evaluation_id}")
async def get_evaluation(caller: SignedIn, agent_id: str, evaluation_id: str, wait: Wait = 0) -> Evaluation:
    return await caller.wait(wait, evaluations.get, agent_id, evaluation_id)


@router.get("/evaluations/{evaluation_id}/cases")
async def list_results(
    caller: SignedIn, agent_id: str, evaluation_id: str, query: Annotated[ResultQuery, Query()]
) -> ResultList:
    """In the suite's order, as far as they have ended."""
    page = await caller.read(evaluations.result_page, agent_id, evaluation_id, query)
    return ResultList(cases=page.items, next_cursor=page.next_cursor)


@router.get("/evaluations/{evaluation_id}/tags")
async def get_results_by_tag(caller: SignedIn, agent_id: str, evaluation_id: str) -> TagBreakdown:
    return await caller.read(evaluations.by_tag, agent_id, evaluation_id)


@router.post("/evaluations/{evaluation_id}/cancel")
async def cancel_evaluation(caller: SignedIn, agent_id: str, evaluation_id: str) -> Evaluation:
    return await caller.write(evaluations.cancel, agent_id, evaluation_id)


@router.post("/evaluations/{evaluation_id}/retry", status_code=202, responses={200: {"model": Evaluation}})
async def retry_evaluation(job: JobRequest, evaluation_id: str) -> Evaluation:
    """Starts a new evaluation that keeps this one's grades, and asks only for the rest."""
    return await job.submit(evaluations.retry, evaluation_id, evaluations.get)


@router.post("/evaluation-runs", status_code=202, responses={200: {"model": Evaluation}})
async def grade_answers(job: JobRequest, run: ExternalRun) -> Evaluation:
    """Grades answers that were produced elsewhere. The evaluation is `external`, and no verdict uses it."""
    return await job.submit(external.start, run, evaluations.get)


@router.get(
    "/evaluations/{evaluation_id}/report",
    response_class=Response,
    responses={200: {"content": {file.media_type: {} for file in REPORT_FILES.values()}}},
)
async def get_report(
    caller: SignedIn, agent_id: str, evaluation_id: str, format: ReportFormat = "json"
) -> Response:
    parts = await reports.report(caller.backend, caller.actor, agent_id, evaluation_id, format)
    media_type, extension = REPORT_FILES[format]
    headers = attachment(f"{agent_id}-{evaluation_id}.{extension}")
    return StreamingResponse(parts, media_type=media_type, headers=headers)
