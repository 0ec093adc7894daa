"""A trajectory sample is a child run between two activities."""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ChildWorkflowError, WorkflowAlreadyStartedError

from domain.evaluations.evaluations import GRADE_TRIAL, SampleOutcome, Trial
from domain.runs.runs import RUN_AGENT, RunAgentInput
from workflows.common import step


async def run_trial(trial: Trial, turns: asyncio.Semaphore) -> SampleOutcome:
    title = f"Case {trial.sample.sample + 1}"
    async with turns:
        # However the run ends, its record says so.
        with suppress(ChildWorkflowError, WorkflowAlreadyStartedError):
            await workflow.execute_child_workflow(
                RUN_AGENT,
                RunAgentInput(agent_id=trial.run.agent_id, run_id=trial.run.id),
                id=trial.run.workflow_id,
                parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
                static_summary=f"{title}: run {trial.run.agent_id}",
            )
        return await step(GRADE_TRIAL, trial.sample, SampleOutcome, f"{title}: grade the run")
