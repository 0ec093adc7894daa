"""Promotion and rollback. Neither needs Temporal."""

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.releases import (
    NewRelease,
    Promotion,
    Release,
    Rollback,
    as_served,
    require_reason_for_dropping,
    require_verdict_or_reason,
)
from domain.agents.variants import Variant
from domain.errors import Conflict
from domain.paging import Page, Paging
from domain.verdicts.comparisons import Comparison
from services.agents import agents, pinning, protection, variants
from services.runtime.backend import Tx
from services.verdicts import comparisons
from services.verdicts.dropped_cases import dropped_cases
from store.agents import agents as agent_store
from store.agents import releases


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Release]:
    await agents.find(tx, actor, agent_id)
    return await releases.page(tx, agent_id, paging)


async def promote(
    tx: Tx, actor: Actor, agent_id: str, promotion: Promotion, if_match: str | None = None
) -> Release:
    """Releases a version's stored text with the agent's current bindings."""
    agent = await _find_to_release(tx, actor, agent_id, if_match)
    live = await releases.live(tx, agent_id)
    candidate = await _candidate(tx, agent, promotion.version)
    if candidate == live.variant:
        raise Conflict(
            "Version {version} is already live with these settings.",
            version=live.version,
            code="already_live",
        )
    comparison = await comparisons.latest_verdict(tx, agent, as_served(live.variant, agent), candidate)
    verdict = comparison.verdict if comparison else None
    require_verdict_or_reason(verdict, promotion.reason)
    dropped = await dropped_cases(tx, live, candidate)
    require_reason_for_dropping(dropped, promotion.reason)
    new = NewRelease(
        action="promote",
        variant=candidate,
        previous=live.number,
        reason=promotion.reason,
        verdict=verdict,
        comparison_id=comparison.id if comparison else None,
        dropped_cases=dropped[:100],
    )
    return await _go_live(tx, actor, new, live)


async def verdict_on(tx: Tx, agent: Agent, number: int) -> Comparison | None:
    """The comparison that promoting this version of a protected agent would rest on."""
    live = as_served((await releases.live(tx, agent.id)).variant, agent)
    return await comparisons.latest_verdict(tx, agent, live, await _candidate(tx, agent, number))


async def _candidate(tx: Tx, agent: Agent, number: int) -> Variant:
    return await pinning.for_release(tx, agent, await variants.numbered(tx, agent, number))


async def roll_back(
    tx: Tx, actor: Actor, agent_id: str, rollback: Rollback, if_match: str | None = None
) -> Release:
    """Restores the previous release. A second rollback goes further back; it does not undo the first."""
    await _find_to_release(tx, actor, agent_id, if_match)
    live = await releases.live(tx, agent_id)
    earlier = await _before(tx, live)
    if earlier is None:
        raise Conflict("There is no earlier release to go back to.", code="no_earlier_release")
    further = await _before(tx, earlier)
    previous = further.number if further else None
    new = NewRelease(action="rollback", variant=earlier.variant, previous=previous, reason=rollback.reason)
    return await _go_live(tx, actor, new, live)


async def rollback_target(tx: Tx, actor: Actor, agent_id: str) -> Release | None:
    agent = await agents.find(tx, actor, agent_id)
    return await _before(tx, await releases.live(tx, agent_id)) if agent.protected else None


async def _before(tx: Tx, release: Release) -> Release | None:
    """If other versions were live while the agent was not protected, older releases are out of reach."""
    if release.previous is None:
        return None
    earlier = await releases.get(tx, release.agent_id, release.previous)
    if release.action != "protect":
        return earlier
    return await _before(tx, earlier) if earlier.version == release.version else None


async def _find_to_release(tx: Tx, actor: Actor, agent_id: str, if_match: str | None) -> Agent:
    agent = await agents.find_to_change(tx, actor, agent_id)
    actor.require_may_decide(agent.org_unit_id, "operator")
    agents.require_match(if_match, agent.revision)
    if not agent.protected:
        raise Conflict(
            "The agent is not protected, so its latest version is always live.", code="not_protected"
        )
    return agent


async def _go_live(tx: Tx, actor: Actor, new: NewRelease, replaced: Release) -> Release:
    release = await protection.publish(tx, actor, new, replaced.variant)
    await agent_store.change(tx, release.agent_id, {"live_version": release.version})
    return release
