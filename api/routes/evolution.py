from fastapi import APIRouter

from api.caller import SignedIn
from domain.verdicts.evolution import Evolution
from services.verdicts import evolution

router = APIRouter(prefix="/agents/{agent_id}/evolution", tags=["comparisons"])


@router.get("")
async def get_evolution(caller: SignedIn, agent_id: str) -> Evolution:
    return await caller.read(evolution.get, agent_id)
