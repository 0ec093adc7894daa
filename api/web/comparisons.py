from typing import Literal

from fastapi import APIRouter, Response

from api.web.agents import After
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.comparisons import FINDINGS, SIDES, Finding, NewComparison
from domain.paging import Paging
from services import comparisons, side_by_side

router = APIRouter(prefix="/agents/{agent_id}/comparisons")


@router.post("")
async def start(visit: Visiting, agent_id: str) -> Response:
    sides = {side: {"version": visit.form.text(side).strip() or 0} for side in SIDES}
    new = NewComparison.model_validate(sides)
    comparison = await visit.write(comparisons.start, agent_id, new, visit.origin(new))
    return visit.go(agent_url(agent_id, "comparisons", comparison.id))


@router.get("/{comparison_id}")
async def comparison_page(
    visit: Visiting,
    agent: TheAgent,
    comparison_id: str,
    cases: Finding | Literal["all"] | None = None,
    cursor: After = None,
) -> Response:
    comparison = await visit.read(comparisons.get, agent.id, comparison_id)
    finding = next((each for each in FINDINGS if cases in (each, None) and comparison.counts[each]), None)
    found = await visit.read(side_by_side.page, comparison, finding, Paging(cursor=cursor, limit=10))
    return await visit.page(
        "comparison.html", agent=agent, comparison=comparison, finding=finding, found=found
    )


@router.post("/{comparison_id}/cancel")
async def cancel(visit: Visiting, agent_id: str, comparison_id: str) -> Response:
    await visit.write(comparisons.cancel, agent_id, comparison_id)
    return visit.go(agent_url(agent_id, "comparisons", comparison_id))
