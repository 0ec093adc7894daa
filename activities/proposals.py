from temporalio import activity

from activities.base import Activities, implements, this_workflow
from domain.errors import Invalid, Refusal, Unavailable
from domain.proposals.proposals import (
    BEGIN_REVIEW,
    DECIDED,
    HANDLE_SIGNAL,
    NewProposal,
    Proposal,
    Review,
    ReviewProposalInput,
    Signal,
)
from services.access import users
from services.proposals import deciding, proposals
from services.runtime.backend import Tx


class ProposalActivities(Activities):
    @implements(BEGIN_REVIEW)
    async def begin(self, request: ReviewProposalInput) -> Review:
        async with self._backend.transaction() as tx:
            if request.proposal_id:
                return await deciding.review(tx, request.proposal_id)
            if request.agent_id is None:
                raise Invalid("Give either proposal_id, or agent_id with the fields of a proposal.")
            actor = await users.actor_named(tx, request.actor)
            new = NewProposal.model_validate(request.model_extra)
            proposal = await proposals.file(tx, actor, request.agent_id, new, this_workflow())
            return await deciding.review(tx, proposal.id)

    @implements(HANDLE_SIGNAL)
    async def handle_signal(self, signal: Signal) -> Review:
        async with self._backend.transaction() as tx:
            proposal, refused = await proposals.load(tx, signal.proposal_id), None
            try:
                if proposal.status == "pending" or (signal.is_update and not _is_own_retry(proposal, signal)):
                    async with tx.begin_nested():
                        await _decide(tx, proposal, signal)
            except Unavailable:
                raise
            except Refusal as refusal:
                refused = refusal
                if not signal.is_update:
                    await proposals.announce(
                        tx, "(signal)", proposal, "signal_ignored", signal=signal.action, cause=str(refusal)
                    )
            return await deciding.review(tx, proposal.id, refused)


def _is_own_retry(proposal: Proposal, signal: Signal) -> bool:
    """An earlier attempt may have committed the decision, and then have been lost."""
    asked = signal.decision and (
        DECIDED.get(signal.action),
        signal.decision.decided_by,
        signal.decision.reason,
    )
    return activity.info().attempt > 1 and asked == (proposal.status, proposal.decided_by, proposal.reason)


async def _decide(tx: Tx, proposal: Proposal, signal: Signal) -> None:
    if signal.action == "settled":
        return
    if signal.decision is None:
        raise Invalid("Send one JSON object with decided_by and an optional reason.")
    actor = await users.actor_named(tx, signal.decision.decided_by)
    await deciding.decide(tx, actor, proposal.agent_id, proposal.id, signal.action, signal.decision)
