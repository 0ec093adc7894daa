from domain.access import Actor
from domain.evolution import Evolution, evolution
from services import agents
from services.backend import Tx
from store import evolution as queries
from store import runs


async def get(tx: Tx, actor: Actor, agent_id: str) -> Evolution:
    await agents.find(tx, actor, agent_id)
    return evolution(
        await queries.all_versions(tx, agent_id),
        await queries.measurements(tx, agent_id),
        await queries.judgements(tx, agent_id),
        await runs.statistics(tx, actor, agent_id),
    )
