from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.rendering import agent_url
from domain.paging import Cursor, Paging
from domain.proposals.improvements import NewImprovement
from services.proposals import improvements
from services.suites import suites

router = APIRouter(prefix="/agents/{agent_id}/improvements")


@router.get("")
async def improvements_page(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    found = await ctx.read(improvements.page, agent.id, Paging(cursor=cursor, limit=25))
    suite = await ctx.read(suites.summary, agent.id)
    return await ctx.page("proposals/improvements.html", agent=agent, found=found, suite=suite)


@router.post("")
async def start(ctx: Context, agent_id: str) -> Response:
    new = NewImprovement.model_validate(ctx.form.given("budget") | {"proposer": ctx.form.given("model")})
    improvement = await ctx.write(improvements.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "improvements", improvement.id))


@router.get("/{improvement_id}")
async def improvement_page(ctx: Context, agent: TheAgent, improvement_id: str) -> Response:
    improvement = await ctx.read(improvements.get, agent.id, improvement_id)
    return await ctx.page("proposals/improvement.html", agent=agent, improvement=improvement)


@router.post("/{improvement_id}/cancel")
async def cancel(ctx: Context, agent_id: str, improvement_id: str) -> Response:
    await ctx.write(improvements.cancel, agent_id, improvement_id)
    return ctx.go(agent_url(agent_id, "improvements"))
