"""A scoring runs one activity for each labelled answer, a few at a time."""

import asyncio
from collections import deque

from temporalio import workflow
from temporalio.exceptions import ActivityError, is_cancelled_exception

from domain.judges.scorings import (
    BEGIN_SCORING,
    CANCEL_SCORING,
    FINISH_SCORING,
    GRADE_LABELLED,
    SCORE_JUDGE,
    ScoredAnswer,
    ScoreJudgeInput,
    Scoring,
)
from workflows.common import execute, label, recording_cancellation

_AT_ONCE = 32


@workflow.defn(name=SCORE_JUDGE)
class ScoreJudge:
    @workflow.run
    async def run(self, request: ScoreJudgeInput) -> Scoring:
        plan = await execute(BEGIN_SCORING, request, "Pin the judge and the labels")
        label(plan.agent_id, None)
        left = deque(range(plan.answers))

        async def grade_in_turn() -> None:
            while left:
                task = ScoredAnswer(scoring_id=plan.scoring_id, position=left.popleft())
                workflow.set_current_details(f"Asking about answer {task.position + 1} of {plan.answers}.")
                try:
                    if not await execute(GRADE_LABELLED, task, f"Answer {task.position + 1}"):
                        left.clear()
                except ActivityError as error:
                    # Any other failure leaves its answer ungraded, and the scoring ends as incomplete.
                    if is_cancelled_exception(error):
                        raise

        async with recording_cancellation(CANCEL_SCORING, plan.scoring_id):
            await asyncio.gather(*(grade_in_turn() for _ in range(_AT_ONCE)))
        ended = await execute(FINISH_SCORING, plan.scoring_id, "Total the grades")
        workflow.set_current_details(f"Ended as {ended.status}.")
        return ended
