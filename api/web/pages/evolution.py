"""An agent's versions, how each measured, and which one is live."""

from itertools import pairwise

from fastapi import APIRouter, Response

from api.caller import VersionNumber, VersionQuery
from api.web.context import Context, TheAgent
from api.web.pages.chart import chart
from api.web.rendering import agent_url
from domain.agents.agents import AgentEdit
from domain.agents.releases import Promotion, Rollback
from domain.agents.versions import changes
from domain.messages import phrase
from domain.monitoring.monitoring import MonitoringSettings
from domain.paging import Cursor, Page, Paging
from services.agents import agents, releases, variants, versions
from services.judges import agreement
from services.monitoring import monitoring
from services.suites import suites
from services.verdicts import overview

router = APIRouter(prefix="/agents/{agent_id}")

_VERSIONS_ON_A_PAGE = 20


@router.get("/evolution")
async def evolution_page(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    # One more, for what the page's oldest version changed.
    saved = await ctx.read(versions.page, agent.id, Paging(cursor=cursor, limit=_VERSIONS_ON_A_PAGE + 1))
    whole = await ctx.read(overview.evolution_of, agent.id, saved.items[::-1])
    steps = whole.versions[: min(len(saved.items), _VERSIONS_ON_A_PAGE)]
    return await ctx.page(
        "verdicts/evolution.html",
        edits={after.version: changes(before, after) for after, before in pairwise(saved.items)},
        agent=agent,
        found=Page(steps, str(steps[-1].version) if steps and steps[-1].version > 1 else None),
        chart=chart(steps),
        without_version=whole.runs_without_version.total,
        monitoring=await ctx.read(monitoring.get, agent.id),
        suite=await ctx.read(suites.summary, agent.id),
        reliance=await ctx.read(agreement.of_promotion, agent.id, agent.definition_version),
        live=await ctx.read(variants.served, agent.id),
        rollback_to=await ctx.read(releases.rollback_target, agent.id),
        releases=(await ctx.read(releases.page, agent.id, Paging(limit=10))).items,
    )


@router.get("/versions/{number}")
async def version_page(
    ctx: Context, agent: TheAgent, number: VersionNumber, earlier: VersionQuery = None
) -> Response:
    earlier = earlier or number - 1
    return await ctx.page(
        "agents/version.html",
        agent=agent,
        version=await ctx.read(versions.get, agent.id, number),
        before=await ctx.read(versions.get, agent.id, earlier) if earlier else None,
        reliance=await ctx.read(agreement.of_promotion, agent.id, number),
        diff=await ctx.read(versions.difference, agent.id, number, earlier),
        suite=await ctx.read(suites.summary, agent.id),
    )


@router.post("/versions/{number}/restore")
async def restore(ctx: Context, agent_id: str, number: VersionNumber) -> Response:
    await ctx.write(versions.restore, agent_id, number)
    return ctx.go(agent_url(agent_id, "evolution"), phrase("The version is restored."))


@router.post("/protection")
async def set_protection(ctx: Context, agent_id: str) -> Response:
    edit = AgentEdit.model_validate(ctx.form.texts("protected"))
    await ctx.write(agents.update, agent_id, edit, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id, "evolution"), phrase("Saved."))


@router.post("/monitoring")
async def set_monitoring(ctx: Context, agent_id: str) -> Response:
    # The form lacks the judge's other settings, which stay.
    kept = (await ctx.read(monitoring.get, agent_id)).judge.model_dump(exclude={"provider", "model"})
    fields = ctx.form.texts("share", "daily_budget") | {"judge": kept | ctx.form.given("provider", "model")}
    await ctx.write(monitoring.update, agent_id, MonitoringSettings.model_validate(fields))
    return ctx.go(agent_url(agent_id, "evolution"), phrase("Saved."))


@router.post("/releases")
async def promote(ctx: Context, agent_id: str) -> Response:
    promotion = Promotion(**ctx.form.texts("version", "reason"))
    await ctx.write(releases.promote, agent_id, promotion, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id, "evolution"), phrase("The version is live."))


@router.post("/rollback")
async def roll_back(ctx: Context, agent_id: str) -> Response:
    rollback = Rollback(**ctx.form.texts("reason"))
    await ctx.write(releases.roll_back, agent_id, rollback, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id, "evolution"), phrase("The earlier release is live again."))
