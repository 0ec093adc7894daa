from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError
from temporalio import workflow
from temporalio.exceptions import ApplicationError

from domain.base import replace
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
from workflows.common import execute, label


@dataclass
class _Request:
    action: Action | Literal["settled"]
    decision: Decision | None = None
    is_update: bool = False
    outcome: Review | None = None


@workflow.defn(name=REVIEW_PROPOSAL)
class ReviewProposal:
    """Waits for a person. Handlers only queue, so that decisions are taken one at a time, in order."""

    def __init__(self) -> None:
        self._requests: deque[_Request] = deque()

    @workflow.run
    async def run(self, request: ReviewProposalInput) -> Review:
        review = await execute(BEGIN_REVIEW, request, "Load or file the proposal")
        label(review.agent_id, review.base_version)
        # An update that lost the race to another decision still gets its refusal.
        while review.is_open or any(each.is_update for each in self._requests):
            workflow.set_current_details(_instructions(review))
            await workflow.wait_condition(lambda: bool(self._requests))
            asked = self._requests.popleft()
            signal = Signal(
                proposal_id=review.id, action=asked.action, decision=asked.decision, is_update=asked.is_update
            )
            review = asked.outcome = await execute(HANDLE_SIGNAL, signal, f"Handle {signal.action}")
        await workflow.wait_condition(workflow.all_handlers_finished)
        decided = f"The proposal was {review.status} by {review.decided_by}."
        workflow.set_current_details(decided if review.decided_by else "The agent was deleted.")
        return replace(review, ignored=None, ignored_code=None)

    @workflow.signal
    def apply(self, *payloads: Any) -> None:
        self._requests.append(_Request("apply", _decision(payloads)))

    @workflow.signal
    def reject(self, *payloads: Any) -> None:
        self._requests.append(_Request("reject", _decision(payloads)))

    @workflow.signal(name=SETTLED)
    def settled(self, *payloads: Any) -> None:
        """After a decision by the API. The proposal is reread, as a signal can be forged or stale."""
        self._requests.append(_Request("settled"))

    @workflow.update(name="apply")
    async def apply_and_reply(self, *payloads: Any) -> Review:
        return await self._reply_to(_Request("apply", _decision(payloads), is_update=True))

    @workflow.update(name="reject")
    async def reject_and_reply(self, *payloads: Any) -> Review:
        return await self._reply_to(_Request("reject", _decision(payloads), is_update=True))

    async def _reply_to(self, request: _Request) -> Review:
        self._requests.append(request)
        await workflow.wait_condition(lambda: request.outcome is not None)
        assert request.outcome
        if request.outcome.ignored:
            raise ApplicationError(
                request.outcome.ignored, type=request.outcome.ignored_code, non_retryable=True
            )
        return request.outcome


def _instructions(review: Review) -> str:
    ignored = f"\n\nThe last decision was refused: {review.ignored}" if review.ignored else ""
    return (
        "Waiting for the signal `apply` or `reject`, or the update of that name, "
        'with `{"decided_by": "SUBJECT", "reason": "…", "revision": N}`.\n\n'
        f"To read it and its verdict: `evaluable proposal show {review.agent_id} {review.id}`{ignored}"
    )


def _decision(payloads: tuple[Any, ...]) -> Decision | None:
    try:
        return Decision.model_validate(payloads[0]) if len(payloads) == 1 else None
    except ValidationError:
        return None
