from collections.abc import Sequence

from domain.access.actors import Actor
from domain.errors import NotFound
from domain.proposals.proposals import Proposal
from domain.verdicts.overview import Point, Standing
from services.runs import runs
from services.runtime.backend import Tx
from store.verdicts import overview

pending_proposals = overview.pending_proposals


async def trends(tx: Tx, actor: Actor, agent_ids: Sequence[str]) -> dict[str, list[Point]]:
    found: dict[str, list[Point]] = {}
    for point in await overview.points(tx, actor, agent_ids):
        found.setdefault(point.agent_id, []).append(point)
    return found


async def standings(tx: Tx, actor: Actor, proposals: Sequence[Proposal]) -> dict[str, Standing]:
    return {each.id: each for each in await overview.standings(tx, actor, [each.id for each in proposals])}


async def agent_of_run(tx: Tx, actor: Actor, run_id: str) -> str:
    agent_id = (await runs.load(tx, run_id)).agent_id
    try:
        return (await runs.get(tx, actor, agent_id, run_id)).agent_id
    except NotFound:
        # The refusal must not name an agent that the actor cannot see.
        raise NotFound("There is no run “{id}”.", id=run_id) from None
