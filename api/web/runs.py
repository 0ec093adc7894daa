from fastapi import APIRouter, Response

from api.web.agents import After
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.errors import Invalid
from domain.paging import Paging
from domain.runs import NewRun, RunQuery
from services import overview, runs, workspaces

router = APIRouter()
_OF_AGENT = "/agents/{agent_id}/runs"


@router.get(_OF_AGENT)
async def run_list(visit: Visiting, agent: TheAgent, cursor: After = None) -> Response:
    return await visit.page(
        "runs.html",
        agent=agent,
        found=await visit.read(runs.page, agent.id, RunQuery(cursor=cursor, limit=25)),
        workspaces=(await visit.read(workspaces.catalog.page, Paging(limit=1000))).items,
    )


@router.post(_OF_AGENT)
async def start(visit: Visiting, agent_id: str) -> Response:
    form = visit.form
    if not form.text("prompt").strip():
        raise Invalid("Give the agent a task first.")
    new = NewRun(prompt=form.text("prompt"), vars=form.pairs("vars"), **form.given("version", "workspace"))
    return visit.go(
        agent_url(agent_id, "runs", (await visit.write(runs.start, agent_id, new, visit.origin(new))).id)
    )


@router.get(_OF_AGENT + "/{run_id}")
async def run_page(visit: Visiting, agent: TheAgent, run_id: str) -> Response:
    run = await visit.read(runs.with_transcript, agent.id, run_id)
    return await visit.page("run.html", agent=agent, run=run)


@router.get("/runs/{run_id}")
async def find_run(visit: Visiting, run_id: str) -> Response:
    """A delegated run, or one in a proposal's evidence, may be another agent's."""
    return visit.go(agent_url(await visit.read(overview.agent_of_run, run_id), "runs", run_id))


@router.post(_OF_AGENT + "/{run_id}/cancel")
async def cancel(visit: Visiting, agent_id: str, run_id: str) -> Response:
    await visit.write(runs.cancel, agent_id, run_id)
    return visit.go(agent_url(agent_id, "runs", run_id))
