"""Keeps records and workflows in step, so that nothing stays `running` for ever."""

import logging
from collections.abc import Awaitable, Callable

from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.service import RPCError, RPCStatusCode

from domain.agents.drafts import DRAFT_AGENT
from domain.evaluations.evaluations import EVALUATE_AGENT
from domain.jobs import Ending, OutboxEntry
from domain.proposals.improvements import IMPROVE_AGENT
from domain.runs.runs import RUN_AGENT
from domain.verdicts.comparisons import COMPARE_VERSIONS
from services.agents import drafts
from services.evaluations import evaluations
from services.proposals import improvements
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import RPC_TIMEOUT, Backend, Tx, naming_temporal_outages
from services.verdicts import comparisons

log = logging.getLogger(__name__)

# Proposals have none: one stays pending without its workflow, and can still be decided.
_FINALISERS: dict[str, Callable[[Tx, str, Ending, str], Awaitable[object]]] = {
    COMPARE_VERSIONS: comparisons.abandon,
    DRAFT_AGENT: drafts.abandon,
    EVALUATE_AGENT: evaluations.finish,
    IMPROVE_AGENT: improvements.abandon,
    RUN_AGENT: runs.finish,
}


async def reconcile(backend: Backend) -> None:
    async with backend.reading() as tx:
        open_jobs = await outbox.open_jobs(tx)
    if not open_jobs:
        return
    with naming_temporal_outages():
        # The list lags, so it only spares us from asking about each workflow that is plainly running.
        listed = backend.temporal.list_workflows(
            f"ExecutionStatus = 'Running' AND TaskQueue = '{backend.task_queue}'", rpc_timeout=RPC_TIMEOUT
        )
        running = {workflow.id async for workflow in listed}
    # A backend can give a new workflow the id of one that was terminated.
    latest = {job.workflow_id: job for job in open_jobs}
    for job in open_jobs:
        is_replaced = latest[job.workflow_id] is not job
        if job.stopping or is_replaced or job.workflow_id not in running:
            try:
                await _reconcile_job(
                    backend, job, Status.TERMINATED if is_replaced else await _status(backend, job)
                )
            except Exception:
                log.exception("%s could not be reconciled", job.workflow_id)


async def _reconcile_job(backend: Backend, job: OutboxEntry, status: Status | None) -> None:
    if status == (Status.RUNNING if job.stopping else None):
        await backend.dispatch(job)
    elif status != Status.RUNNING:
        ending: Ending = "cancelled" if status in (Status.CANCELED, Status.TERMINATED) else "failed"
        how = status.name.lower().replace("_", " ") if status else "lost"
        async with backend.transaction() as tx:
            if finalise := _FINALISERS.get(job.workflow):
                await finalise(tx, job.record_id, ending, f"Its workflow ended first: {how}.")
            await outbox.close(tx, job.record_id)


async def _status(backend: Backend, job: OutboxEntry) -> Status | None:
    try:
        handle = backend.temporal.get_workflow_handle(job.workflow_id)
        return (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
