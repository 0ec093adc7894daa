from fastapi import APIRouter

from api.caller import SignedIn
from domain.runs.saved_runs import SaveRun
from domain.suites.cases import Case
from services.evaluations import trajectories

router = APIRouter(prefix="/agents/{agent_id}/runs", tags=["runs"])


@router.post("/{run_id}/case", status_code=201)
async def save_run_as_case(
    caller: SignedIn, agent_id: str, run_id: str, given: SaveRun | None = None
) -> Case:
    """Adds a trajectory case to the agent's suite, where all who see the agent can read it."""
    return await caller.write(trajectories.save_as_case, agent_id, run_id, given or SaveRun())
