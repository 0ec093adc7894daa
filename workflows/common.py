"""How workflows call activities, and show themselves to operators."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import (
    ActivityError,
    ChildWorkflowError,
    WorkflowAlreadyStartedError,
    is_cancelled_exception,
)
from temporalio.exceptions import TimeoutError as ActivityTimeout

from domain.jobs import Activity, InputT, OutboxEntry, OutputT
from domain.runs.runs import RUN_AGENT, ChildRun, RunAgentInput
from domain.search_attributes import AGENT_ID, AGENT_VERSION, attributes_of

# Attempts are unlimited: an activity knows best when to give up, and says so by a non-retryable error.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
# Temporal does not retry an activity that nobody has started in this time.
_WORKER_GONE = timedelta(seconds=10)


def execute(
    activity: Activity[InputT, OutputT], argument: InputT, summary: str, task_queue: str | None = None
) -> workflow.ActivityHandle[OutputT]:
    """Starts an activity. Heartbeats find a dead worker, as a call may wait long for its provider."""
    return workflow.start_activity(
        activity.name,
        argument,
        result_type=activity.output_type,
        summary=summary,
        start_to_close_timeout=activity.timeout,
        heartbeat_timeout=timedelta(seconds=12),
        retry_policy=_RETRY,
        task_queue=task_queue,
        schedule_to_start_timeout=_WORKER_GONE if task_queue else None,
    )


async def execute_preferring(
    task_queue: str | None, activity: Activity[InputT, OutputT], argument: InputT, summary: str
) -> OutputT:
    """On one worker's own task queue, or on any worker if that one has gone."""
    if task_queue:
        try:
            return await execute(activity, argument, summary, task_queue)
        except ActivityError as error:
            if not isinstance(error.cause, ActivityTimeout):
                raise
    return await execute(activity, argument, summary)


async def run_children(entries: Sequence[OutboxEntry]) -> None:
    """Concurrently. Failures are ignored here: the next activity reads each child's record."""
    children = (
        workflow.execute_child_workflow(
            entry.workflow,
            entry.input,
            id=entry.workflow_id,
            static_summary=entry.summary,
            search_attributes=attributes_of(entry.agent_id, entry.agent_version),
        )
        for entry in entries
    )
    await asyncio.gather(*children, return_exceptions=True)


async def run_agent(run: ChildRun, summary: str) -> None:
    """Failures are ignored here too: the run's record says how it ended."""
    with suppress(ChildWorkflowError, WorkflowAlreadyStartedError):
        await workflow.execute_child_workflow(
            RUN_AGENT,
            RunAgentInput(agent_id=run.agent_id, run_id=run.id, plan=run.plan),
            search_attributes=attributes_of(run.agent_id, run.plan.agent_version if run.plan else None),
            id=run.workflow_id,
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            static_summary=summary,
        )


@asynccontextmanager
async def recording_cancellation(cancel: Activity[InputT, OutputT], argument: InputT) -> AsyncIterator[None]:
    try:
        yield
    except BaseException as error:
        if is_cancelled_exception(error):
            await execute(cancel, argument, "Record the cancellation")
        raise


def label(agent_id: str, version: int | None) -> None:
    """Sets the search attributes, unless whoever started the workflow did."""
    known = workflow.info().typed_search_attributes
    if (known.get(AGENT_ID), known.get(AGENT_VERSION)) != (agent_id, version):
        version_update = AGENT_VERSION.value_set(version) if version else AGENT_VERSION.value_unset()
        workflow.upsert_search_attributes([AGENT_ID.value_set(agent_id), version_update])
