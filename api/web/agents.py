"""The list of agents, the template gallery and an agent's card."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.web.languages import phrase
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.agents import AgentQuery
from domain.base import Text
from domain.lint import lint
from domain.paging import Cursor
from domain.templates import TEMPLATES, FromTemplate
from services import agents, overview, suites, templates

router = APIRouter()

After = Annotated[Cursor | None, Query()]


@router.get("/")
@router.get("/agents")
async def agent_list(visit: Visiting, search: Text = "", cursor: After = None) -> Response:
    found = await visit.read(agents.page, AgentQuery(search=search.strip(), cursor=cursor, limit=25))
    trends = await visit.read(overview.trends, [agent.id for agent in found.items])
    return await visit.page("agents.html", found=found, trends=trends, search=search)


@router.get("/templates")
async def gallery(visit: Visiting) -> Response:
    return await visit.page("templates.html", templates=TEMPLATES)


@router.post("/templates/{slug}")
async def use_template(visit: Visiting, slug: str) -> Response:
    agent = await visit.write(templates.create, slug, FromTemplate())
    return visit.go(agent_url(agent.id), phrase("The agent is created."))


@router.get("/agents/{agent_id}")
async def card(visit: Visiting, agent: TheAgent) -> Response:
    return await visit.page(
        "card.html",
        agent=agent,
        suite=await visit.read(suites.summary, agent.id),
        trend=(await visit.read(overview.trends, [agent.id])).get(agent.id, []),
        advice=lint(agent),
    )


@router.post("/agents/{agent_id}/reset")
async def reset(visit: Visiting, agent_id: str) -> Response:
    await visit.write(templates.reset, agent_id, visit.form.text("revision"))
    return visit.go(agent_url(agent_id), phrase("The agent is back to its template."))


@router.post("/agents/{agent_id}/delete")
async def delete(visit: Visiting, agent_id: str) -> Response:
    await visit.write(agents.archive, agent_id)
    return visit.go("/", phrase("The agent is deleted."))
