from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import Diff, Version, diff, restoring
from domain.errors import NotFound
from domain.paging import Page, Paging
from services.agents import agents
from services.runtime.backend import Tx
from store.agents import versions


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Version]:
    await agents.find(tx, actor, agent_id)
    return await versions.page(tx, agent_id, paging)


async def get(tx: Tx, actor: Actor, agent_id: str, number: int) -> Version:
    return await of(tx, await agents.find(tx, actor, agent_id), number)


async def of(tx: Tx, agent: Agent, number: int) -> Version:
    if version := await versions.get(tx, agent.id, number):
        return version
    raise NotFound("version: the agent has no version {number}.", number=number, code="unknown_version")


async def difference(tx: Tx, actor: Actor, agent_id: str, number: int, earlier: int | None = None) -> Diff:
    agent = await agents.find(tx, actor, agent_id)
    version, earlier = await of(tx, agent, number), earlier or number - 1
    return diff(await of(tx, agent, earlier) if earlier else None, version)


async def restore(tx: Tx, actor: Actor, agent_id: str, number: int) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    return await agents.save(tx, actor, agent, restoring(await of(tx, agent, number), agent), "restore")
