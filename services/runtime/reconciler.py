"""Keeps records and workflows in step, so that nothing stays `running` for ever."""

import logging
from collections.abc import Mapping
from typing import Any

from temporalio.client import WorkflowExecutionStatus as Status

from domain.errors import TemporalRefused
from domain.jobs import WORKFLOW_CANCELLED, WORKFLOW_LOST, Ending, OutboxEntry
from domain.messages import Message
from services.runtime import outbox
from services.runtime.backend import Backend
from services.runtime.lifecycle import Lifecycle
from services.runtime.temporal import RPC_TIMEOUT, dispatch, if_it_exists, naming_temporal_errors

log = logging.getLogger(__name__)

_ENDINGS: dict[Status | None, tuple[Ending, Message]] = {
    Status.CANCELED: ("cancelled", WORKFLOW_CANCELLED),
    Status.TERMINATED: ("cancelled", Message("Its workflow was terminated.", "cancelled")),
}


async def reconcile(backend: Backend, worker_id: str, lifecycles: Mapping[str, Lifecycle[Any]]) -> None:
    """Only the live worker with the greatest id does it. An overlap at a handover does no harm."""
    async with backend.reading() as tx:
        is_leader = worker_id == max(await outbox.live_workers(tx), default=None)
        entries = await outbox.entries(tx) if is_leader else []
    if not entries:
        return
    with naming_temporal_errors():
        # The list lags, so it only spares us from asking about each workflow that is plainly running.
        query = f"ExecutionStatus = 'Running' AND TaskQueue = '{backend.settings.task_queue}'"
        running = {each.id async for each in backend.temporal.list_workflows(query, rpc_timeout=RPC_TIMEOUT)}
    # A backend can give a new workflow the id of one that was terminated.
    latest = {entry.workflow_id: entry for entry in entries}
    for entry in entries:
        is_replaced = latest[entry.workflow_id] is not entry
        if entry.stopping or is_replaced or entry.workflow_id not in running:
            try:
                status = Status.TERMINATED if is_replaced else await _status(backend, entry)
                await _reconcile(backend, entry, status, lifecycles.get(entry.workflow))
            except Exception:
                log.exception("%s could not be reconciled", entry.workflow_id)


async def _reconcile(
    backend: Backend, entry: OutboxEntry, status: Status | None, lifecycle: Lifecycle[Any] | None
) -> None:
    """A proposal has no lifecycle: it stays pending without its workflow, and can still be decided."""
    ending, cause = _ENDINGS.get(status, ("failed", WORKFLOW_LOST))
    if status == (Status.RUNNING if entry.stopping else None):
        try:
            await dispatch(backend.temporal, backend.settings.task_queue, entry)
            return
        except TemporalRefused as refusal:
            cause = refusal.message
    elif status == Status.RUNNING:
        return
    async with backend.transaction() as tx:
        if lifecycle:
            await lifecycle.end(tx, entry.record_id, ending, cause)
        await outbox.remove(tx, entry.record_id)


async def _status(backend: Backend, entry: OutboxEntry) -> Status | None:
    with if_it_exists():
        handle = backend.temporal.get_workflow_handle(entry.workflow_id)
        return (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status
    return None
