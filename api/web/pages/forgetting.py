from fastapi import APIRouter, Response

from api.routes import forgetting as routes
from api.web.context import Context
from api.web.rendering import agent_url, url
from domain.forgetting.erasures import NewErasure
from domain.forgetting.retention import Retention
from domain.messages import phrase
from domain.paging import Cursor, Paging
from services.forgetting import erasures, retention

router = APIRouter()


@router.post("/agents/{agent_id}/runs/{run_id}/delete")
async def delete_run(ctx: Context, agent_id: str, run_id: str) -> Response:
    await routes.delete_run(ctx, agent_id, run_id)
    return ctx.go(agent_url(agent_id, "runs"), phrase("The run is deleted."))


@router.post("/agents/{agent_id}/evaluations/{evaluation_id}/delete")
async def delete_evaluation(ctx: Context, agent_id: str, evaluation_id: str) -> Response:
    await routes.delete_evaluation(ctx, agent_id, evaluation_id)
    return ctx.go(agent_url(agent_id, "evaluations"), phrase("The evaluation is deleted."))


@router.get("/forgetting")
async def forgetting_page(ctx: Context, cursor: Cursor | None = None) -> Response:
    return await ctx.page(
        "forgetting/forgetting.html",
        retention=await ctx.read(retention.get),
        found=await ctx.read(erasures.page, Paging(cursor=cursor, limit=25)),
    )


@router.post("/forgetting/retention")
async def change_retention(ctx: Context) -> Response:
    ctx.actor.require_role("admin")
    days = dict.fromkeys(Retention.model_fields) | ctx.form.given(*Retention.model_fields)
    await ctx.write(retention.update, Retention.model_validate(days))
    return ctx.go(url("forgetting"), phrase("The retention is saved."))


@router.post("/forgetting/erasures")
async def erase(ctx: Context) -> Response:
    ctx.actor.require_role("admin")
    new = NewErasure(**ctx.form.given("user_id", "text", "dry_run", "force"))
    erasure = await ctx.write(erasures.start, new, ctx.origin(new))
    return ctx.go(url("forgetting", "erasures", erasure.id))


@router.get("/forgetting/erasures/{erasure_id}")
async def erasure_page(ctx: Context, erasure_id: str) -> Response:
    return await ctx.page("forgetting/erasure.html", erasure=await ctx.read(erasures.get, erasure_id))


@router.post("/forgetting/erasures/{erasure_id}/cancel")
async def cancel_erasure(ctx: Context, erasure_id: str) -> Response:
    await ctx.write(erasures.cancel, erasure_id)
    return ctx.go(url("forgetting", "erasures", erasure_id))
