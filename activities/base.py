"""What the activities of all workflows share."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from temporalio import activity

from activities.llm.client import Models
from domain.errors import Conflict
from domain.jobs import WORKFLOW_CANCELLED, Activity, AgentWorkflowInput, InputT, JobT, Origin, OutputT
from services.access import users
from services.runtime.backend import Backend, Tx
from services.runtime.lifecycle import Lifecycle, Start

GroupT = TypeVar("GroupT", bound="Activities")
RequestT = TypeVar("RequestT", bound=AgentWorkflowInput)
Method = Callable[[GroupT, InputT], Coroutine[Any, Any, OutputT]]


class Activities:
    """One workflow's activities: the public methods of a subclass."""

    lifecycle: Lifecycle[Any] | None = None
    """By which the reconciler ends a record whose workflow is gone."""

    def __init__(self, backend: Backend, models: Models) -> None:
        self._backend, self._models = backend, models

    async def _record_cancellation(self, lifecycle: Lifecycle[JobT], job_id: str) -> str:
        async with self._backend.transaction() as tx:
            return (await lifecycle.end_with_workflow(tx, job_id, "cancelled", WORKFLOW_CANCELLED)).status


def implements(
    signature: Activity[InputT, OutputT],
) -> Callable[[Method[GroupT, InputT, OutputT]], Method[GroupT, InputT, OutputT]]:
    return activity.defn(name=signature.name)


def this_workflow() -> Origin:
    """The origin of a record made for a workflow that was started directly. A retry finds the same record."""
    info = activity.info()
    return Origin(key=f"run {info.workflow_run_id}", workflow_id=info.workflow_id)


async def own_job(
    tx: Tx,
    lifecycle: Lifecycle[JobT],
    start: Start[RequestT, JobT],
    request: RequestT,
    job_id: str | None,
) -> JobT:
    """The workflow's record, locked. A workflow that a backend started has no record yet, so it gets one."""
    if not job_id:
        actor = await users.actor_named(tx, request.actor)
        job_id = (await start(tx, actor, request.agent_id, request, this_workflow())).id
    return require_own(await lifecycle.load(tx, job_id, lock=True))


def require_own(job: JobT) -> JobT:
    """An operator can start a copy of a workflow, with its input. The two must not share a record."""
    if job.workflow_id != activity.info().workflow_id:
        raise Conflict(
            "The record {id} belongs to another workflow. Start this one without that id.", id=job.id
        )
    return job
