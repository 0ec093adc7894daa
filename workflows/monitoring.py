"""Judges the runs of one agent that are due, a few at a time, and ends when none is."""

import asyncio

from temporalio import workflow

from domain.monitoring.monitoring import DRAW_RUNS, JUDGE_RUN, JUDGE_RUNS, JudgeRunsInput
from workflows.common import execute, label

# Keeps the history short. The workers start another workflow for what is left.
_ROUNDS = 25


@workflow.defn(name=JUDGE_RUNS)
class JudgeRuns:
    @workflow.run
    async def run(self, request: JudgeRunsInput) -> None:
        label(request.agent_id, None)
        for _ in range(_ROUNDS):
            drawn = await execute(DRAW_RUNS, request.agent_id, "Take the next runs")
            if not drawn.run_ids:
                return
            # A run whose activity fails stays due for its remaining tries.
            judging = (execute(JUDGE_RUN, run_id, f"Judge the run {run_id}") for run_id in drawn.run_ids)
            await asyncio.gather(*judging, return_exceptions=True)
