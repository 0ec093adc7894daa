from fastapi import APIRouter, Response

from api.caller import PageQuery, RequestOrigin, SignedIn, Wait, accepted
from domain.forgetting.erasures import Erasure, NewErasure, Receipt
from domain.forgetting.retention import Retention
from domain.paging import Listing
from services.forgetting import deleting, erasures, retention

router = APIRouter(tags=["forgetting"])


class ErasureList(Listing):
    erasures: list[Erasure]


@router.delete("/agents/{agent_id}/runs/{run_id}", status_code=204)
async def delete_run(caller: SignedIn, agent_id: str, run_id: str) -> None:
    """With the runs that it delegated, and their workflows' histories."""
    await deleting.once_closed(caller.backend, deleting.delete_run, caller.actor, agent_id, run_id)


@router.delete("/agents/{agent_id}/evaluations/{evaluation_id}", status_code=204)
async def delete_evaluation(caller: SignedIn, agent_id: str, evaluation_id: str) -> None:
    """Its answers, labels and history go. Which cases passed still counts in baselines and verdicts."""
    delete = deleting.delete_evaluation
    await deleting.once_closed(caller.backend, delete, caller.actor, agent_id, evaluation_id)


@router.get("/retention")
async def get_retention(caller: SignedIn) -> Retention:
    return await caller.read(retention.get)


@router.put("/retention")
async def change_retention(caller: SignedIn, new: Retention) -> Retention:
    """What is older starts to go within a minute."""
    return await caller.write(retention.update, new)


@router.post("/erasures", status_code=202, responses={200: {"model": Receipt}})
async def start_erasure(
    caller: SignedIn, new: NewErasure, origin: RequestOrigin, response: Response, wait: Wait = 0
) -> Receipt:
    started = await caller.write(erasures.start, new, origin)
    return accepted(await caller.wait(wait, erasures.get, started.id), response)


@router.get("/erasures")
async def list_erasures(caller: SignedIn, paging: PageQuery) -> ErasureList:
    page = await caller.read(erasures.page, paging)
    return ErasureList(erasures=page.items, next_cursor=page.next_cursor)


@router.get("/erasures/{erasure_id}")
async def get_erasure(caller: SignedIn, erasure_id: str, wait: Wait = 0) -> Receipt:
    return await caller.wait(wait, erasures.get, erasure_id)


@router.post("/erasures/{erasure_id}/cancel")
async def cancel_erasure(caller: SignedIn, erasure_id: str) -> Erasure:
    """What it has removed stays removed."""
    return await caller.write(erasures.cancel, erasure_id)
