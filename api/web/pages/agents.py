"""The list of agents, the template gallery and an agent's card."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.web.context import Context, TheAgent
from api.web.i18n.languages import phrase
from api.web.rendering import agent_url
from domain.agents.agents import AgentQuery
from domain.agents.lint import lint
from domain.agents.starters import STARTERS, FromStarter
from domain.base import Text
from domain.paging import Cursor
from services.agents import agents, starters
from services.suites import suites
from services.verdicts import overview

router = APIRouter()

After = Annotated[Cursor | None, Query()]


@router.get("/")
@router.get("/agents")
async def agent_list(ctx: Context, search: Text = "", cursor: After = None) -> Response:
    found = await ctx.read(agents.page, AgentQuery(search=search.strip(), cursor=cursor, limit=25))
    trends = await ctx.read(overview.trends, [agent.id for agent in found.items])
    return await ctx.page("agents/agents.html", found=found, trends=trends, search=search)


@router.get("/templates")
async def gallery(ctx: Context) -> Response:
    return await ctx.page("agents/starters.html", templates=STARTERS)


@router.post("/templates/{slug}")
async def use_template(ctx: Context, slug: str) -> Response:
    agent = await ctx.write(starters.create, slug, FromStarter())
    return ctx.go(agent_url(agent.id), phrase("The agent is created."))


@router.get("/agents/{agent_id}")
async def card(ctx: Context, agent: TheAgent) -> Response:
    return await ctx.page(
        "agents/card.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        trend=(await ctx.read(overview.trends, [agent.id])).get(agent.id, []),
        advice=lint(agent),
    )


@router.post("/agents/{agent_id}/reset")
async def reset(ctx: Context, agent_id: str) -> Response:
    await ctx.write(starters.reset, agent_id, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id), phrase("The agent is back to its template."))


@router.post("/agents/{agent_id}/delete")
async def delete(ctx: Context, agent_id: str) -> Response:
    await ctx.write(agents.archive, agent_id)
    return ctx.go("/", phrase("The agent is deleted."))
