from collections.abc import Sequence

from domain.access.actors import Actor
from domain.errors import NotFound
from domain.proposals.proposals import Proposal
from domain.verdicts.evolution import Evolution, Point, Standing, evolution
from services.agents import agents
from services.runs import runs
from services.runtime.backend import Tx
from store.runs import runs as run_store
from store.verdicts import evolution as queries

pending_proposals = queries.pending_proposals


async def trends(tx: Tx, actor: Actor, agent_ids: Sequence[str]) -> dict[str, list[Point]]:
    found: dict[str, list[Point]] = {}
    for point in await queries.points(tx, actor, agent_ids):
        found.setdefault(point.agent_id, []).append(point)
    return found


async def standings(tx: Tx, actor: Actor, proposals: Sequence[Proposal]) -> dict[str, Standing]:
    return {each.id: each for each in await queries.standings(tx, actor, [each.id for each in proposals])}


async def agent_of_run(tx: Tx, actor: Actor, run_id: str) -> str:
    agent_id = (await runs.load(tx, run_id)).agent_id
    try:
        return (await runs.get(tx, actor, agent_id, run_id)).agent_id
    except NotFound:
        # The refusal must not name an agent that the actor cannot see.
        raise NotFound("There is no run “{id}”.", id=run_id) from None


async def evolution_of(tx: Tx, actor: Actor, agent_id: str) -> Evolution:
    await agents.find(tx, actor, agent_id)
    return evolution(
        await queries.all_versions(tx, agent_id),
        await queries.measurements(tx, agent_id),
        await queries.judgements(tx, agent_id),
        await run_store.statistics(tx, actor, agent_id),
    )
