"""An agent's versions, how each measured, and which one is live."""

from itertools import pairwise

from fastapi import APIRouter, Response

from api.caller import VersionNumber, VersionQuery
from api.web.agents import After
from api.web.chart import chart
from api.web.languages import phrase
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.agents import AgentEdit
from domain.paging import Page, Paging
from domain.releases import Promotion, Rollback
from domain.versions import changes
from services import agents, evolution, improvements, releases, suites, versions

router = APIRouter(prefix="/agents/{agent_id}")

_VERSIONS_ON_A_PAGE = 20


@router.get("/evolution")
async def evolution_page(visit: Visiting, agent: TheAgent, cursor: After = None) -> Response:
    everything = (await visit.read(evolution.get, agent.id)).versions
    steps = [step for step in everything if not cursor or step.version < int(cursor)][:_VERSIONS_ON_A_PAGE]
    latest = (await visit.read(improvements.page, agent.id, Paging(limit=1))).items
    saved = await visit.read(versions.page, agent.id, Paging(cursor=cursor, limit=_VERSIONS_ON_A_PAGE + 1))
    return await visit.page(
        "evolution.html",
        edits={after.version: changes(before, after) for after, before in pairwise(saved.items)},
        agent=agent,
        found=Page(steps, str(steps[-1].version) if steps and steps[-1].version > 1 else None),
        chart=chart(steps),
        suite=await visit.read(suites.summary, agent.id),
        improvement=await visit.read(improvements.get, agent.id, latest[0].id) if latest else None,
        releases=(await visit.read(releases.page, agent.id, Paging(limit=10))).items,
    )


@router.get("/versions/{number}")
async def version_page(
    visit: Visiting, agent: TheAgent, number: VersionNumber, earlier: VersionQuery = None
) -> Response:
    earlier = earlier or number - 1
    return await visit.page(
        "version.html",
        agent=agent,
        version=await visit.read(versions.get, agent.id, number),
        before=await visit.read(versions.get, agent.id, earlier) if earlier else None,
        diff=await visit.read(versions.difference, agent.id, number, earlier),
        suite=await visit.read(suites.summary, agent.id),
    )


@router.post("/versions/{number}/restore")
async def restore(visit: Visiting, agent_id: str, number: VersionNumber) -> Response:
    await visit.write(versions.restore, agent_id, number)
    return visit.go(agent_url(agent_id, "evolution"), phrase("The version is restored."))


@router.post("/protection")
async def set_protection(visit: Visiting, agent_id: str) -> Response:
    edit = AgentEdit.model_validate(visit.form.texts("protected"))
    await visit.write(agents.update, agent_id, edit, visit.form.text("revision"))
    return visit.go(agent_url(agent_id, "evolution"), phrase("Saved."))


@router.post("/releases")
async def promote(visit: Visiting, agent_id: str) -> Response:
    promotion = Promotion(**visit.form.texts("version", "reason"))
    await visit.write(releases.promote, agent_id, promotion, visit.form.text("revision"))
    return visit.go(agent_url(agent_id, "evolution"), phrase("The version is live."))


@router.post("/rollback")
async def roll_back(visit: Visiting, agent_id: str) -> Response:
    rollback = Rollback(**visit.form.texts("reason"))
    await visit.write(releases.roll_back, agent_id, rollback, visit.form.text("revision"))
    return visit.go(agent_url(agent_id, "evolution"), phrase("The earlier release is live again."))
