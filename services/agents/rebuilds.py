from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.drafts import require_completed
from domain.agents.rebuilds import Acceptance, accepting
from domain.errors import NotFound
from services.agents import agents, drafts
from services.runtime.backend import Tx


async def accept(tx: Tx, actor: Actor, agent_id: str, draft_id: str, choice: Acceptance) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    draft = require_completed(await drafts.get(tx, actor, draft_id))
    if draft.base is None or draft.base.id != agent_id:
        raise NotFound("The draft “{id}” is not a rebuild of this agent.", id=draft_id)
    if agent.prompt.source == "legacy":
        actor.require_human()
    fields = accepting(agent, draft.base, draft.changes, choice)
    return await agents.save(tx, actor, agent, fields, "ai", draft.generator_model)
