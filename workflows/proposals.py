from collections import deque
from typing import Any

from pydantic import ValidationError
from temporalio import workflow

from domain.proposals.proposals import (
    BEGIN_REVIEW,
    HANDLE_SIGNAL,
    REVIEW_PROPOSAL,
    SETTLED,
    Action,
    Decision,
    Review,
    ReviewProposalInput,
    Signal,
)
from workflows.common import label, step


@workflow.defn(name=REVIEW_PROPOSAL)
class ReviewProposal:
    """Waits for a person. Signal handlers only queue: an error in one would fail the workflow."""

    def __init__(self) -> None:
        self._signals: deque[tuple[Action | None, Decision | None]] = deque()

    @workflow.run
    async def run(self, request: ReviewProposalInput) -> Review:
        review = await step(BEGIN_REVIEW, request, Review, "Load or file the proposal")
        label(review.agent_id, review.base_version)
        while review.is_open:
            workflow.set_current_details(_instructions(review))
            await workflow.wait_condition(lambda: bool(self._signals))
            action, decision = self._signals.popleft()
            signal = Signal(proposal_id=review.id, action=action or "settled", decision=decision)
            review = await step(HANDLE_SIGNAL, signal, Review, f"Handle the signal {signal.action}")
        decided = f"The proposal was {review.status} by {review.decided_by}."
        workflow.set_current_details(decided if review.decided_by else "The agent was deleted.")
        return review

    @workflow.signal
    def apply(self, *payloads: Any) -> None:
        self._signals.append(("apply", _decision(payloads)))

    @workflow.signal
    def reject(self, *payloads: Any) -> None:
        self._signals.append(("reject", _decision(payloads)))

    @workflow.signal(name=SETTLED)
    def settled(self, *payloads: Any) -> None:
        """From the service, after a decision by another way. The record is asked, not the signal believed."""
        self._signals.append((None, None))


def _instructions(review: Review) -> str:
    ignored = f"\n\nThe last signal was ignored: {review.ignored}" if review.ignored else ""
    return (
        'Waiting for the signal `apply` or `reject`, with `{"decided_by": "SUBJECT", "reason": "…"}`.\n\n'
        f"To read it and its verdict: `evaluable proposal show {review.agent_id} {review.id}`{ignored}"
    )


def _decision(payloads: tuple[Any, ...]) -> Decision | None:
    try:
        return Decision.model_validate(payloads[0]) if len(payloads) == 1 else None
    except ValidationError:
        return None
