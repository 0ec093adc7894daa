from fastapi import APIRouter, Response

from api.reports import get_report
from api.web.agents import After
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.base import Text
from domain.evaluations import EvaluationQuery, NewEvaluation
from domain.reports import ReportFormat
from domain.results import ResultQuery, ResultStatus
from services import evaluations, suites

router = APIRouter(prefix="/agents/{agent_id}/evaluations")


@router.get("")
async def history(visit: Visiting, agent: TheAgent, cursor: After = None) -> Response:
    return await visit.page(
        "evaluations.html",
        agent=agent,
        suite=await visit.read(suites.summary, agent.id),
        found=await visit.read(evaluations.page, agent.id, EvaluationQuery(cursor=cursor, limit=25)),
    )


@router.post("")
async def start(visit: Visiting, agent_id: str) -> Response:
    tags = [tag for tag in visit.form.text("tags").split(",") if tag.strip()]
    new = NewEvaluation(**visit.form.given("version", "model", "repeats", "reuse"), tags=tags)
    evaluation = await visit.write(evaluations.start, agent_id, new, visit.origin(new))
    return visit.go(agent_url(agent_id, "evaluations", evaluation.id))


@router.get("/{evaluation_id}")
async def evaluation_page(
    visit: Visiting,
    agent: TheAgent,
    evaluation_id: str,
    status: ResultStatus | None = None,
    name: Text | None = None,
    cursor: After = None,
) -> Response:
    evaluation = await visit.read(evaluations.get, agent.id, evaluation_id)
    query = ResultQuery(status=status, name=name, cursor=cursor, limit=25)
    found = await visit.read(evaluations.result_page, agent.id, evaluation_id, query)
    return await visit.page("evaluation.html", agent=agent, evaluation=evaluation, found=found, query=query)


@router.post("/{evaluation_id}/cancel")
async def cancel(visit: Visiting, agent_id: str, evaluation_id: str) -> Response:
    await visit.write(evaluations.cancel, agent_id, evaluation_id)
    return visit.go(agent_url(agent_id, "evaluations", evaluation_id))


@router.get("/{evaluation_id}/report")
async def report(visit: Visiting, agent_id: str, evaluation_id: str, format: ReportFormat) -> Response:
    return await get_report(visit, agent_id, evaluation_id, format)
