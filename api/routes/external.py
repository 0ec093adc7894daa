from fastapi import APIRouter, Response

from api.caller import RequestOrigin, SignedIn, Wait, accepted
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.external import ExternalRun
from services.evaluations import evaluations, external

router = APIRouter(prefix="/agents/{agent_id}/evaluation-runs", tags=["evaluations"])


@router.post("", status_code=202, responses={200: {"model": Evaluation}})
async def grade_answers(
    caller: SignedIn,
    agent_id: str,
    run: ExternalRun,
    origin: RequestOrigin,
    response: Response,
    wait: Wait = 0,
) -> Evaluation:
    """Grades answers that were produced elsewhere. The evaluation is `external`, and no verdict uses it."""
    started = await caller.write(external.start, agent_id, run, origin)
    return accepted(await caller.wait(wait, evaluations.get, agent_id, started.id), response)
