"""An agent's evolution, and what the list of agents shows beside each row."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import Version
from domain.base import replace
from domain.errors import NotFound
from domain.verdicts.comparisons import NewSide
from domain.verdicts.evolution import Evolution, Measurement, Standing, evolution, standings
from services.agents import agents
from services.runs import runs
from services.runtime.backend import Tx
from services.verdicts import freshness
from store import workers
from store.monitoring import totals
from store.proposals import proposals
from store.runs import search
from store.verdicts import evolution as queries

pending_proposals = proposals.pending
model_defaults = workers.defaults

_TREND = 12
_RECENT = timedelta(days=7)


async def evolution_of(tx: Tx, actor: Actor, agent_id: str, only: Sequence[Version] = ()) -> Evolution:
    """Of all versions, or `only` of some that follow each other, oldest first."""
    agent = await agents.find(tx, actor, agent_id)
    versions, today = only or await queries.all_versions(tx, agent_id), await freshness.Today.of(tx, agent)
    found = await _standings(tx, agent, await queries.measurements(tx, agent_id), today)
    measured = [each for each in versions if each.version in found]
    await today.preload(measured)
    marked = {
        each.version: each for each in await _marked(tx, [found[each.version] for each in measured], today)
    }
    totalled, flags = await totals.by_version(tx, actor, agent_id), await totals.flags_of(tx, actor, agent_id)
    return evolution(versions, marked, totalled, flags)


async def trend(tx: Tx, actor: Actor, agent: Agent) -> list[Standing]:
    """Of its last measured versions, oldest first. Only the last is checked for being outdated."""
    if not (measurements := await queries.measurements(tx, agent.id, _TREND)):
        return []
    today = await freshness.Today.of(tx, agent)
    found = [
        each
        for each in (await _standings(tx, agent, measurements, today)).values()
        if each.pass_rate is not None
    ]
    return found[:-1] + await _marked(tx, found[-1:], today)


async def trends(tx: Tx, actor: Actor, listed: Sequence[Agent]) -> dict[str, list[Standing]]:
    return {agent.id: await trend(tx, actor, agent) for agent in listed}


async def complaints(tx: Tx, actor: Actor, listed: Sequence[Agent]) -> dict[str, int]:
    return await search.complaints(tx, actor, [agent.id for agent in listed], _RECENT)


async def agent_of_run(tx: Tx, actor: Actor, run_id: str) -> str:
    agent_id = (await runs.load(tx, run_id)).agent_id
    try:
        return (await runs.get(tx, actor, agent_id, run_id)).agent_id
    except NotFound:
        # The refusal must not name an agent that the actor cannot see.
        raise NotFound("There is no run “{id}”.", id=run_id) from None


async def _standings(
    tx: Tx, agent: Agent, measurements: Sequence[Measurement], today: freshness.Today
) -> dict[int, Standing]:
    first = min((each.agent_version for each in measurements), default=0)
    verdicts = await queries.verdicts(tx, agent.id, first, today.suite_revision)
    saved = today.defaults.resolve(agent.settings)
    live = await today.variant(NewSide(version="live")) if agent.protected else saved
    return standings(measurements, verdicts, lambda version: live if version == agent.live_version else saved)


async def _marked(tx: Tx, found: Collection[Standing], today: freshness.Today) -> list[Standing]:
    changed = await freshness.changes(tx, [each.comparison_id for each in found if each.comparison_id], today)
    return [
        replace(each, outdated_by=parts) if (parts := changed.get(each.comparison_id or "")) else each
        for each in found
    ]
