from fastapi import APIRouter

from api.caller import SignedIn
from domain.evolution import Evolution
from services import evolution

router = APIRouter(prefix="/agents/{agent_id}/evolution", tags=["comparisons"])


@router.get("")
async def get_evolution(caller: SignedIn, agent_id: str) -> Evolution:
    return await caller.read(evolution.get, agent_id)
