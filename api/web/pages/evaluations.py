from fastapi import APIRouter, Response

from api.routes.evaluations import get_report
from api.web.context import Context, TheAgent
from api.web.pages.judges import beside_results
from api.web.rendering import agent_url
from domain.base import Text
from domain.evaluations.evaluations import EvaluationQuery, NewEvaluation
from domain.evaluations.reports import ReportFormat
from domain.evaluations.results import ResultQuery, ResultStatus
from domain.evaluations.tags import TagBreakdown
from domain.paging import Cursor
from services.evaluations import evaluations
from services.suites import suites

router = APIRouter(prefix="/agents/{agent_id}/evaluations")


@router.get("")
async def history(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    return await ctx.page(
        "evaluations/evaluations.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        found=await ctx.read(evaluations.page, agent.id, EvaluationQuery(cursor=cursor, limit=25)),
    )


@router.post("")
async def start(ctx: Context, agent_id: str) -> Response:
    tags = [tag for tag in ctx.form.text("tags").split(",") if tag.strip()]
    new = NewEvaluation(**ctx.form.given("version", "model", "repeats", "reuse"), tags=tags)
    evaluation = await ctx.write(evaluations.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "evaluations", evaluation.id))


@router.get("/{evaluation_id}")
async def evaluation_page(
    ctx: Context,
    agent: TheAgent,
    evaluation_id: str,
    status: ResultStatus | None = None,
    name: Text | None = None,
    tag: Text | None = None,
    cursor: Cursor | None = None,
) -> Response:
    evaluation = await ctx.read(evaluations.get, agent.id, evaluation_id)
    query = ResultQuery(status=status, name=name, tag=tag, cursor=cursor, limit=25)
    found = await ctx.read(evaluations.result_page, agent.id, evaluation_id, query)
    # The page of a running evaluation is read again and again, and counting a large one takes a while.
    is_running = evaluation.status == "running"
    by_tag = TagBreakdown() if is_running else await ctx.read(evaluations.by_tag, agent.id, evaluation_id)
    judging = await beside_results(ctx, agent, evaluation, found.items)
    return await ctx.page(
        "evaluations/evaluation.html",
        agent=agent,
        evaluation=evaluation,
        found=found,
        query=query,
        by_tag=by_tag,
        **judging,
    )


@router.post("/{evaluation_id}/cancel")
async def cancel(ctx: Context, agent_id: str, evaluation_id: str) -> Response:
    await ctx.write(evaluations.cancel, agent_id, evaluation_id)
    return ctx.go(agent_url(agent_id, "evaluations", evaluation_id))


@router.post("/{evaluation_id}/retry")
async def retry(ctx: Context, agent_id: str, evaluation_id: str) -> Response:
    evaluation = await ctx.write(evaluations.retry, agent_id, evaluation_id, ctx.origin(evaluation_id))
    return ctx.go(agent_url(agent_id, "evaluations", evaluation.id))


@router.get("/{evaluation_id}/report")
async def report(ctx: Context, agent_id: str, evaluation_id: str, format: ReportFormat) -> Response:
    return await get_report(ctx, agent_id, evaluation_id, format)
