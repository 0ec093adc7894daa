import asyncio

from domain.access.actors import Actor
from domain.agents.agents import AgentEdit
from domain.agents.previews import Preview, preview
from services.agents import agents, variants
from services.runtime.backend import Tx


async def of_edit(tx: Tx, actor: Actor, agent_id: str, edit: AgentEdit) -> Preview:
    agent = await agents.find(tx, actor, agent_id)
    return await asyncio.to_thread(preview, await variants.live(tx, agent), agent.edited(edit.changes()))
