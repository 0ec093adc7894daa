import asyncio

from fastapi import APIRouter

from api.caller import SignedIn
from domain.agents.agents import AgentEdit
from domain.agents.lint import Advice, lint
from domain.agents.previews import Preview
from domain.base import Record
from services.agents import agents, previews

router = APIRouter(prefix="/agents/{agent_id}", tags=["agents"])


class AdviceList(Record):
    advice: list[Advice]


@router.get("/lint")
async def lint_agent(caller: SignedIn, agent_id: str) -> AdviceList:
    return AdviceList(advice=await asyncio.to_thread(lint, await caller.read(agents.find, agent_id)))


@router.post("/preview")
async def preview_edit(caller: SignedIn, agent_id: str, edit: AgentEdit) -> Preview:
    """What a PUT of this body would give, how that differs from what is live, and advice on it."""
    return await caller.read(previews.of_edit, agent_id, edit)
