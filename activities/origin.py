from temporalio import activity

from domain.jobs import Origin


def this_workflow() -> Origin:
    """The origin of a record made for a workflow that was started directly. A retry finds the same record."""
    info = activity.info()
    return Origin(key=f"run {info.workflow_run_id}", workflow_id=info.workflow_id)
