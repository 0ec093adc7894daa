from domain.access import Actor
from domain.agents import Agent, NewAgent
from domain.errors import Conflict
from domain.starter_suites import STARTER_SUITES
from domain.suites import prepare
from domain.templates import FromTemplate, template_named
from services import agents, suites
from services.backend import Tx


async def create(tx: Tx, actor: Actor, slug: str, options: FromTemplate) -> Agent:
    """An ordinary agent, with the template's starter suite."""
    template = template_named(slug)
    fields = template.model_dump(exclude={"slug"}) | options.model_dump(exclude_unset=True)
    new = NewAgent.model_validate(fields | {"name": options.name or template.name})
    agent = await agents.create(tx, actor, new, template)
    await suites.replace(tx, actor, agent.id, prepare(STARTER_SUITES[slug]))
    return agent


async def reset(tx: Tx, actor: Actor, agent_id: str, if_match: str | None = None) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    agents.require_match(if_match, agent.revision)
    if agent.template is None:
        raise Conflict("This agent was not made from a template.", code="no_template")
    fields = agent.edited(template_named(agent.template).resetting())
    return await agents.save(tx, actor, agent, fields, "builtin")
