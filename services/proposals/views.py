"""Proposals as they stand today. Nothing here writes, or starts a comparison."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import changes_between
from domain.paging import Page
from domain.proposals.deciding import (
    NEED_A_REASON,
    ListedProposal,
    Measurement,
    Obstacle,
    ShownProposal,
    why_cannot_apply,
)
from domain.proposals.proposals import Proposal, ProposalQuery
from domain.proposals.rebasing import Rebased, parts_of, rebased
from services.agents import agents, versions
from services.proposals import proposals
from services.runtime.backend import Tx
from services.verdicts import freshness
from store.proposals import proposals as proposal_store
from store.verdicts import comparisons

Measurements = Mapping[str, Measurement]
"""By the comparison's id."""


class Row(NamedTuple):
    proposal: ListedProposal
    agent: Agent


async def get(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> ShownProposal:
    agent = await agents.find(tx, actor, agent_id)
    [listed] = await _listed(
        tx, actor, [await proposals.find(tx, actor, agent, proposal_id)], {agent.id: agent}
    )
    base = parts_of(await versions.of(tx, agent, listed.base_version))
    verdict = await comparisons.last_conclusive_verdict(tx, agent_id, proposal_id)
    return ShownProposal(
        **dict(listed),
        changes=changes_between(base, listed.proposed.parts),
        needs_reason=listed.status == "pending" and verdict in NEED_A_REASON,
    )


async def page(tx: Tx, actor: Actor, agent_id: str | None, query: ProposalQuery) -> Page[Row]:
    """Without an agent, the inbox of all that the actor sees."""
    if agent_id:
        await agents.find(tx, actor, agent_id)
    found = await proposal_store.page(tx, actor, agent_id, query)
    owners = await proposal_store.agents_of(tx, found.items)
    listed = await _listed(tx, actor, found.items, owners)
    return Page([Row(each, owners[each.agent_id]) for each in listed], found.next_cursor)


async def on_latest(tx: Tx, agent: Agent, proposal: Proposal) -> Rebased:
    return (await _rebased(tx, [proposal], {agent.id: agent}, await _measurements(tx, [proposal])))[0]


async def _measurements(tx: Tx, stored: Sequence[Proposal]) -> Measurements:
    compared = await comparisons.by_ids(tx, [each.comparison_id for each in stored if each.comparison_id])
    return {
        each.id: Measurement.model_validate(each, from_attributes=True)
        for each in await freshness.marked(tx, compared)
    }


async def _rebased(
    tx: Tx, stored: Sequence[Proposal], owners: Mapping[str, Agent], measured: Measurements
) -> list[Rebased]:
    behind = {each.id: each for each in stored if each.is_behind(owners[each.agent_id])}
    bases = await proposal_store.bases_of(tx, list(behind.values()))
    outdated = await _outdated(tx, [each for each in stored if each.id not in behind], owners, measured)

    def rebase(each: Proposal) -> Rebased:
        base = bases[each.agent_id, each.base_version] if each.id in behind else None
        return rebased(each, base, owners[each.agent_id], is_outdated=each.id in outdated)

    return await asyncio.to_thread(lambda: [rebase(each) for each in stored])


async def _outdated(
    tx: Tx, stored: Sequence[Proposal], owners: Mapping[str, Agent], measured: Measurements
) -> set[str]:
    """The ids of those with no current verdict, for which something has changed since the last try.

    So nothing is measured without end, though workers that differ in their defaults outdate each verdict.
    """
    found, today = set(), dict[str, str]()
    for each in stored:
        last = measured.get(each.comparison_id or "")
        if each.status == "pending" and last and (last.outdated or (each.measured_for and not last.measured)):
            if each.agent_id not in today:
                today[each.agent_id] = await (await freshness.Today.of(tx, owners[each.agent_id])).digest()
            if each.measured_for != today[each.agent_id]:
                found.add(each.id)
    return found


async def _listed(
    tx: Tx, actor: Actor, stored: Sequence[Proposal], owners: Mapping[str, Agent]
) -> list[ListedProposal]:
    measured = await _measurements(tx, stored)
    duplicates, listed = await proposal_store.duplicates(tx, actor, stored), []
    for each in await _rebased(tx, stored, owners, measured):
        refusal = why_cannot_apply(actor, owners[each.agent_id], each)
        listed.append(
            ListedProposal(
                **dict(each),
                comparison=measured.get(each.comparison_id or ""),
                duplicate_of=duplicates.get(each.id),
                cannot_apply=Obstacle(code=refusal.code, error=refusal.message) if refusal else None,
            )
        )
    return listed
