from domain.access.actors import Actor
from domain.verdicts.evolution import Evolution, evolution
from services.agents import agents
from services.runtime.backend import Tx
from store.runs import runs
from store.verdicts import evolution as queries


async def get(tx: Tx, actor: Actor, agent_id: str) -> Evolution:
    await agents.find(tx, actor, agent_id)
    return evolution(
        await queries.all_versions(tx, agent_id),
        await queries.measurements(tx, agent_id),
        await queries.judgements(tx, agent_id),
        await runs.statistics(tx, actor, agent_id),
    )
