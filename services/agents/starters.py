from domain.access.actors import Actor
from domain.agents.agents import Agent, NewAgent
from domain.agents.starter_suites import STARTER_SUITES
from domain.agents.starters import FromStarter, starter_named
from domain.errors import Conflict
from domain.suites.suites import prepare
from services.agents import agents
from services.runtime.backend import Tx
from services.suites import suites


async def create(tx: Tx, actor: Actor, slug: str, options: FromStarter) -> Agent:
    """An ordinary agent, with the starter's suite."""
    starter = starter_named(slug)
    fields = starter.model_dump(exclude={"slug"}) | options.model_dump(exclude_unset=True)
    new = NewAgent.model_validate(fields | {"name": options.name or starter.name})
    agent = await agents.create(tx, actor, new, starter)
    await suites.replace_cases(tx, actor, agent.id, prepare(STARTER_SUITES[slug]))
    return agent


async def reset(tx: Tx, actor: Actor, agent_id: str, if_match: str | None = None) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    agents.require_match(if_match, agent.revision)
    if agent.template is None:
        raise Conflict("This agent was not made from a template.", code="no_template")
    fields = agent.edited(starter_named(agent.template).reset_edit())
    return await agents.save(tx, actor, agent, fields, "builtin")
