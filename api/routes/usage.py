from typing import Annotated

from fastapi import APIRouter, Query

from api.caller import SignedIn
from domain.evaluations.usage import UsageQuery, UsageReport
from services.evaluations import usage

router = APIRouter(tags=["usage"])


@router.get("/usage")
async def get_usage(caller: SignedIn, query: Annotated[UsageQuery, Query()]) -> UsageReport:
    """Tokens and cost by day, agent and purpose."""
    return await caller.read(usage.report, query)
