"""What changes a pending proposal: storing its rebase, and amending it. Either measures it again."""

from domain.access import events
from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import changes_between
from domain.base import new_id, replace
from domain.errors import Conflict, Invalid
from domain.messages import Message
from domain.proposals.deciding import require_pending, require_unchanged, why_stuck
from domain.proposals.proposals import (
    AMENDMENTS,
    SUMMARY,
    Amendment,
    Proposal,
    ProposedChange,
    candidate,
    require_effect,
)
from domain.proposals.rebasing import Rebased, change_digest, parts_of, with_change
from services.agents import agents
from services.proposals import proposals, views
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.proposals import comments
from store.proposals import proposals as proposal_store

_REBASED = Message("Its proposal was rebased.", "cancelled")
_AMENDED = Message("Its proposal was amended.", "cancelled")


async def open_(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> None:
    """Someone who could decide it reads it."""
    agent = await agents.find(tx, actor, agent_id)
    stored = await proposals.find(tx, actor, agent, proposal_id)
    # Most readings find nothing to do, and take no lock.
    if actor.may_decide(agent.org_unit_id) and (await views.on_latest(tx, agent, stored)).needs_measuring:
        agent = await agents.find(tx, actor, agent_id, lock=True)
        await catch_up(tx, actor, agent, await proposals.load(tx, proposal_id))


async def catch_up(tx: Tx, actor: Actor, agent: Agent, stored: Proposal) -> None:
    """Measures it again if its verdict is outdated. The caller holds the agent's lock."""
    proposal = await views.on_latest(tx, agent, stored)
    if proposal.needs_measuring:
        await _renew(tx, actor, agent, stored, replace(proposal, auto_rebased=True))


async def rebase(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> None:
    """On request. It also measures again where the verdict is missing or incomplete."""
    agent, stored = await to_revise(tx, actor, agent_id, proposal_id)
    proposal = replace(await views.on_latest(tx, agent, stored), auto_rebased=False)
    if proposal.is_stuck:
        raise why_stuck(proposal, "rebase_conflict")
    measured = stored.comparison_id and await comparisons.get(tx, actor, agent_id, stored.comparison_id)
    if stored.is_behind(agent) or not measured or measured.is_worth_repeating:
        await _renew(tx, actor, agent, stored, proposal)
    else:
        await proposal_store.save(tx, proposal)


async def amend(tx: Tx, actor: Actor, agent_id: str, proposal_id: str, amendment: Amendment) -> None:
    agent, stored = await to_revise(tx, actor, agent_id, proposal_id)
    before = await views.on_latest(tx, agent, stored)
    require_unchanged(before, amendment.revision)
    if before.conflicts and not amendment.resolve:
        raise why_stuck(before, "rebase_conflict")
    if len(before.amended_by) >= AMENDMENTS:
        raise Conflict("A proposal takes at most {limit} amendments.", limit=AMENDMENTS, code="too_many")
    change = ProposedChange.of((before.draft or before.proposed).parts | amendment.parts)
    require_effect(agent, candidate(agent, change))
    after = replace(
        with_change(before, agent, change),
        **amendment.model_dump(include={*SUMMARY}, exclude_none=True),
        amended_by=[*before.amended_by, actor.subject],
        auto_rebased=False,
        draft=None,
        conflicts=[],
    )
    old, new = _texts(agent, before), _texts(agent, after)
    changes = changes_between(old, new)
    if not (changes or before.conflicts):
        raise Invalid("This amendment would change nothing.", code="no_change")
    comment = await comments.add(tx, new_id(), proposal_id, actor.subject, amendment.comment, changes)
    fields = [each.field for each in changes]
    await proposals.announce(
        tx, actor.subject, after, "amended", comment_id=comment.id, fields=fields, **events.change(old, new)
    )
    if stored.is_behind(agent) or before.needs_measuring or {*fields} - {*SUMMARY}:
        await _measure_anew(tx, actor, agent, after, _AMENDED)
    else:
        await proposal_store.save(tx, after)


async def to_revise(tx: Tx, actor: Actor, agent_id: str, proposal_id: str) -> tuple[Agent, Proposal]:
    """For its author and the agent's owners. Locks the agent, as a decision does."""
    agent = await agents.find(tx, actor, agent_id, "writer", lock=True)
    proposal = await proposals.find(tx, actor, agent, proposal_id)
    require_pending(proposal)
    if not actor.may_rebase(proposal.author, agent.org_unit_id):
        actor.require_owner(agent.org_unit_id)
    return agent, proposal


def _texts(agent: Agent, proposal: Rebased) -> dict[str, object]:
    """On the latest version, so that others' edits are not put down to an amendment."""
    now, carried = parts_of(agent), (proposal.draft or proposal.proposed).parts
    texts = proposal.model_dump(include={*SUMMARY}) | now | carried
    # What the agent can no longer take is not in the draft, and the record of the amendment keeps it.
    left_out = [each.field for each in proposal.conflicts if texts[each.field] == now[each.field]]
    return texts | {field: proposal.proposed.parts[field] for field in left_out}


async def _renew(tx: Tx, actor: Actor, agent: Agent, stored: Proposal, proposal: Proposal) -> None:
    if stored.is_behind(agent):
        await proposals.announce(tx, actor.subject, proposal, "rebased", automatic=proposal.auto_rebased)
    await _measure_anew(tx, actor, agent, proposal, _REBASED)


async def _measure_anew(tx: Tx, actor: Actor, agent: Agent, proposal: Proposal, cause: Message) -> None:
    if proposal.comparison_id:
        await comparisons.lifecycle.stop(tx, proposal.comparison_id, cause)
    await proposals.measure(
        tx, actor, agent, replace(proposal, change_digest=change_digest(agent, proposal.proposed))
    )
