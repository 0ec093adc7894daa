import asyncio

from domain.access import Actor
from domain.agents import AgentEdit
from domain.previews import Preview, preview
from services import agents, variants
from services.backend import Tx


async def of_edit(tx: Tx, actor: Actor, agent_id: str, edit: AgentEdit) -> Preview:
    agent = await agents.find(tx, actor, agent_id)
    return await asyncio.to_thread(preview, await variants.live(tx, agent), agent.edited(edit.changes()))
