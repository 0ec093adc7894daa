from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.rendering import agent_url
from domain.evaluations.model_comparisons import NewModelComparison
from domain.paging import Cursor, Paging
from services.evaluations import model_comparisons
from services.judges import agreement
from services.suites import suites

router = APIRouter(prefix="/agents/{agent_id}/model-comparisons")


@router.get("")
async def history(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    return await ctx.page(
        "evaluations/model_comparisons.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        found=await ctx.read(model_comparisons.page, agent.id, Paging(cursor=cursor, limit=25)),
    )


@router.post("")
async def start(ctx: Context, agent_id: str) -> Response:
    models = [line for line in ctx.form.text("models").splitlines() if line.strip()]
    tags = [tag for tag in ctx.form.text("tags").split(",") if tag.strip()]
    new = NewModelComparison.model_validate(
        dict(ctx.form.given("version", "repeats"), models=models, tags=tags)
    )
    comparison = await ctx.write(model_comparisons.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "model-comparisons", comparison.id))


@router.get("/{comparison_id}")
async def comparison_page(ctx: Context, agent: TheAgent, comparison_id: str) -> Response:
    comparison = await ctx.read(model_comparisons.get, agent.id, comparison_id)
    reliance = await ctx.read(agreement.of_model_comparison, agent.id, comparison_id)
    return await ctx.page(
        "evaluations/model_comparison.html", agent=agent, comparison=comparison, reliance=reliance
    )


@router.post("/{comparison_id}/cancel")
async def cancel(ctx: Context, agent_id: str, comparison_id: str) -> Response:
    await ctx.write(model_comparisons.cancel, agent_id, comparison_id)
    return ctx.go(agent_url(agent_id, "model-comparisons", comparison_id))


@router.post("/{comparison_id}/repeat")
async def repeat(ctx: Context, agent_id: str, comparison_id: str) -> Response:
    comparison = await ctx.write(model_comparisons.repeat, agent_id, comparison_id, ctx.origin(comparison_id))
    return ctx.go(agent_url(agent_id, "model-comparisons", comparison.id))


@router.post("/{comparison_id}/retry")
async def retry(ctx: Context, agent_id: str, comparison_id: str) -> Response:
    comparison = await ctx.write(model_comparisons.retry, agent_id, comparison_id, ctx.origin(comparison_id))
    return ctx.go(agent_url(agent_id, "model-comparisons", comparison.id))
