from fastapi import APIRouter

from api.caller import SignedIn
from domain.base import Record
from domain.lint import Advice, lint
from services import agents

router = APIRouter(prefix="/agents/{agent_id}", tags=["agents"])


class AdviceList(Record):
    advice: list[Advice]


@router.get("/lint")
async def lint_agent(caller: SignedIn, agent_id: str) -> AdviceList:
    return AdviceList(advice=lint(await caller.read(agents.find, agent_id)))
