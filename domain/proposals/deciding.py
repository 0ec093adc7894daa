"""Who may apply a proposal, and what a reviewer is shown of one."""

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.versions import Change
from domain.base import Record, Translatable
from domain.errors import Conflict, Forbidden, Refusal
from domain.proposals.proposals import Proposal, Reason
from domain.proposals.rebasing import Rebased
from domain.verdicts.comparisons import Comparison, Verdict

NEED_A_REASON: tuple[Verdict, ...] = ("regressed", "mixed")


class Obstacle(Record):
    """The refusal that applying would get."""

    code: str
    error: Translatable


class Measurement(Record):
    """A comparison, as far as a list shows it."""

    verdict: Verdict | None
    headline: str
    measured: bool
    outdated: bool
    cases: int


class ListedProposal(Rebased):
    comparison: Measurement | None
    duplicate_of: str | None
    """Another proposal with the same change, which waits ahead of it, is applied, or was rejected before."""
    cannot_apply: Obstacle | None
    """Why the caller cannot apply it."""


class ShownProposal(ListedProposal):
    changes: list[Change]
    """From `base_version`."""
    needs_reason: bool
    """The last verdict that was reached on it is `regressed` or `mixed`."""


def why_cannot_apply(actor: Actor, agent: Agent, proposal: Rebased) -> Refusal | None:
    """Deciding, the pages and the CLI all ask here, so nobody is offered what would be refused."""
    try:
        actor.require_may_decide(agent.org_unit_id)
        require_pending(proposal)
    except Refusal as refusal:
        return refusal
    if agent.protected and actor.subject in (proposal.author, proposal.run_author):
        return Forbidden("On a protected agent, someone else must apply your proposal.", code="own_proposal")
    if agent.protected and actor.subject in proposal.amended_by:
        return Forbidden(
            "On a protected agent, someone else must apply a proposal that you amended.", code="own_proposal"
        )
    if proposal.is_stuck:
        return why_stuck(proposal, "base_version_stale")
    if proposal.needs_measuring:
        return Conflict(
            "The proposal's verdict is outdated. Open the proposal to measure it again.",
            code="base_version_stale",
        )
    return None


def why_stuck(proposal: Rebased, code_of_conflict: str) -> Conflict:
    if proposal.already_included:
        return Conflict("The agent already has this change. Reject the proposal.", code="already_included")
    return Conflict(
        "The proposal has a conflict, which an amendment must resolve. {cause}",
        cause=proposal.conflicts[0].explanation,
        code=code_of_conflict,
    )


def require_pending(proposal: Proposal) -> None:
    if proposal.status != "pending":
        raise Conflict(
            "The proposal “{id}” was already decided by {subject}.",
            id=proposal.id,
            subject=proposal.decided_by,
            code="already_decided",
        )


def require_unchanged(proposal: Rebased, revision: int | None, comparison_id: str | None = None) -> None:
    if revision not in (None, proposal.revision) or comparison_id not in (None, proposal.comparison_id or ""):
        raise Conflict(
            "The proposal was amended, rebased or measured again since you read it. Read it again first.",
            code="proposal_changed",
        )


def require_seen(actor: Actor, proposal: Rebased, comparison: Comparison | None, why: Reason) -> None:
    """One who does not say what they saw may have read it before it changed under them."""
    if why.revision is not None or why.comparison_id:
        return
    if proposal.amended_by and proposal.amended_by[-1] != actor.subject:
        raise Conflict(
            "The proposal was amended by {subject}. Read it, and name its revision to apply it.",
            subject=proposal.amended_by[-1],
            code="proposal_changed",
        )
    if proposal.auto_rebased and comparison and not comparison.measured:
        raise Conflict(
            "The proposal has no current verdict. To apply it without one, name its revision.",
            code="base_version_stale",
        )


def require_reason(verdict: Verdict | None, why: Reason) -> None:
    if verdict in NEED_A_REASON and not why.reason:
        raise Conflict(
            "reason: the verdict on this proposal is “{verdict}”. Give a reason to apply it anyway.",
            verdict=verdict,
            code="reason_required",
        )
