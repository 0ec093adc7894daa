"""Keeps the totals of runs up to date, and flags the versions that do worse."""

from collections import defaultdict
from collections.abc import Sequence

from domain.monitoring.flags import Rise, Tallies, revoted, rises
from domain.monitoring.judge import asks_more
from domain.monitoring.totals import NO_VERSION
from services.access import events
from services.runtime.backend import Backend, Tx
from store.agents import agents, versions
from store.base import lock
from store.monitoring import totals
from store.monitoring.totals import Key, VoiceChange

TURN_SECONDS = 2
_AT_ONCE = 2_000
_ACTOR = "(monitoring)"


async def fold(backend: Backend) -> None:
    """Any number of workers may do this at once. With nothing to do, it is one query."""
    async with backend.reading() as tx:
        if not await totals.has_changes(tx):
            return
    is_behind = True
    while is_behind:
        async with backend.transaction() as tx:
            await lock(tx, "run totals")
            if changes := await totals.fold(tx, _AT_ONCE):
                await _revote(tx, changes)
            is_behind = await totals.has_changes(tx, at_least=_AT_ONCE)


async def _revote(tx: Tx, changes: Sequence[VoiceChange]) -> None:
    changed = {each.key for each in changes}
    agent_ids = list({key.agent_id for key in changed})
    tallies = await totals.tallies(tx, agent_ids)
    for key, before, after in changes:
        tallies[key] = revoted(tallies[key], before, after)
    await totals.save_tallies(tx, {key: tallies[key] for key in changed})

    # Each org unit's runs are compared among themselves, so that a flag tells nothing of another's.
    by_unit = defaultdict[tuple[str, str | None], dict[int, Tallies]](dict)
    for key, each in tallies.items():
        if key.version != NO_VERSION:
            by_unit[key.agent_id, key.org_unit_id][key.version] = each
    flagged = await totals.flagged(tx, agent_ids)
    for (agent_id, unit), by_version in by_unit.items():
        for rise in rises(by_version):
            key = Key(agent_id, unit, rise.version)
            is_news = key in changed or key._replace(version=rise.against) in changed
            if is_news and (key, rise.measure) not in flagged and await _counts(tx, agent_id, rise):
                await totals.add_flag(tx, agent_id, unit, rise)
                await events.record(tx, _ACTOR, "agent.production.worse", agent_id, unit, **rise.model_dump())


async def _counts(tx: Tx, agent_id: str, rise: Rise) -> bool:
    if not await agents.get(tx, agent_id):
        return False
    if rise.measure != "broken_rules":
        return True
    later, earlier = [await versions.get(tx, agent_id, number) for number in (rise.version, rise.against)]
    return bool(later and earlier and not asks_more(later, earlier))
