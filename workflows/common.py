"""How workflows call activities, and show themselves to operators."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey

from domain.jobs import AGENT_ID_ATTRIBUTE, AGENT_VERSION_ATTRIBUTE, OutboxEntry

Result = TypeVar("Result")

_AGENT_ID = SearchAttributeKey.for_keyword(AGENT_ID_ATTRIBUTE)
_AGENT_VERSION = SearchAttributeKey.for_int(AGENT_VERSION_ATTRIBUTE)
# Attempts are unlimited: an activity knows best when to give up, and says so by a non-retryable error.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))


def step(name: str, argument: object, result: type[Result], summary: str) -> workflow.ActivityHandle[Result]:
    """Starts an activity. Heartbeats find a dead worker, as a call may wait long for its provider."""
    return workflow.start_activity(
        name,
        argument,
        result_type=result,
        summary=summary,
        start_to_close_timeout=timedelta(hours=12),
        heartbeat_timeout=timedelta(seconds=12),
        retry_policy=_RETRY,
    )


async def run_children(jobs: Sequence[OutboxEntry]) -> None:
    """Side by side. How each ended is for its record to say, which also covers one that was terminated."""
    children = (
        workflow.execute_child_workflow(
            job.workflow, job.input, id=job.workflow_id, static_summary=job.summary
        )
        for job in jobs
    )
    await asyncio.gather(*children, return_exceptions=True)


def label(agent_id: str, version: int | None) -> None:
    """Sets the search attributes, unless whoever started the workflow did."""
    known = workflow.info().typed_search_attributes
    if (known.get(_AGENT_ID), known.get(_AGENT_VERSION)) != (agent_id, version):
        version_update = _AGENT_VERSION.value_set(version) if version else _AGENT_VERSION.value_unset()
        workflow.upsert_search_attributes([_AGENT_ID.value_set(agent_id), version_update])
