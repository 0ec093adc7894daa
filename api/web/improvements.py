from fastapi import APIRouter, Response

from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visiting
from domain.improvements import NewImprovement
from services import improvements

router = APIRouter(prefix="/agents/{agent_id}/improvements")


@router.post("")
async def start(visit: Visiting, agent_id: str) -> Response:
    new = NewImprovement.model_validate(visit.form.given("budget") | {"proposer": visit.form.given("model")})
    await visit.write(improvements.start, agent_id, new, visit.origin(new))
    return visit.go(agent_url(agent_id, "evolution"))


@router.get("/{improvement_id}")
async def improvement_page(visit: Visiting, agent: TheAgent, improvement_id: str) -> Response:
    improvement = await visit.read(improvements.get, agent.id, improvement_id)
    return await visit.page("improvement.html", agent=agent, improvement=improvement)


@router.post("/{improvement_id}/cancel")
async def cancel(visit: Visiting, agent_id: str, improvement_id: str) -> Response:
    await visit.write(improvements.cancel, agent_id, improvement_id)
    return visit.go(agent_url(agent_id, "evolution"))
