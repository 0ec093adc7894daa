from temporalio import activity
from temporalio.exceptions import ApplicationError

from domain.jobs import Job, Origin


def this_workflow() -> Origin:
    """The origin of a record made for a workflow that was started directly. A retry finds the same record."""
    info = activity.info()
    return Origin(key=f"run {info.workflow_run_id}", workflow_id=info.workflow_id)


def require_own(record: Job) -> None:
    """An operator can start a copy of a workflow, with its input. The two must not share a record."""
    if record.workflow_id != activity.info().workflow_id:
        raise ApplicationError(
            f"The record {record.id} belongs to another workflow. Start this one without that id.",
            type="conflict",
            non_retryable=True,
        )
