"""Finding a text in Temporal's histories, and deleting them.

DeleteWorkflowExecution takes one run of a workflow, terminates it if need be, and only schedules the
deletion. So a history stays in the queue until Temporal no longer knows it.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping

from google.protobuf.message import Message
from temporalio.api.common.v1 import WorkflowExecution as Execution
from temporalio.api.workflowservice.v1 import (
    DeleteWorkflowExecutionRequest,
    GetWorkflowExecutionHistoryRequest,
)
from temporalio.client import WorkflowExecution
from temporalio.client import WorkflowExecutionStatus as Status

from domain.base import replace
from domain.errors import TemporalRefused
from domain.forgetting.erasures import ERASE_DATA
from domain.forgetting.sought import Sought
from services.runtime.backend import Backend, dispatch_after_commit
from services.runtime.temporal import RPC_TIMEOUT, if_it_exists, naming_temporal_errors
from store.forgetting import histories
from store.forgetting.histories import History

log = logging.getLogger(__name__)

TURN_SECONDS = 5
_IN_A_TURN = 200
_READ_AT_ONCE = 8


async def holding(backend: Backend, sought: Sought, clean: set[str]) -> list[WorkflowExecution]:
    """Reads every history of the service's but the runs in `clean`, and adds the closed ones that are."""
    query = f"TaskQueue = {_quoted(backend.settings.task_queue)} AND WorkflowType != '{ERASE_DATA}'"
    found = list[WorkflowExecution]()

    async def read(each: WorkflowExecution) -> None:
        if await _holds(backend, each, sought):
            found.append(each)
        elif each.status != Status.RUNNING:
            clean.add(each.run_id)

    with naming_temporal_errors():
        batch = list[WorkflowExecution]()
        async for each in backend.temporal.list_workflows(query):
            batch += [] if each.run_id in clean else [each]
            if len(batch) == _READ_AT_ONCE:
                await asyncio.gather(*map(read, batch))
                batch.clear()
        await asyncio.gather(*map(read, batch))
    return found


async def _holds(backend: Backend, execution: WorkflowExecution, sought: Sought) -> bool:
    """Payloads are JSON and the rest is UTF-8, so the text shows in the encoded events wherever it is."""
    request = GetWorkflowExecutionHistoryRequest(
        namespace=backend.temporal.namespace,
        execution=Execution(workflow_id=execution.id, run_id=execution.run_id),
    )
    with if_it_exists():
        while True:
            page = await backend.temporal.workflow_service.get_workflow_execution_history(request, retry=True)
            is_likely = sought.may_be_in(page.history.SerializeToString())
            if sought.is_in(execution.id) or (is_likely and any(map(sought.is_in, _texts(page.history)))):
                return True
            if not page.next_page_token:
                break
            request.next_page_token = page.next_page_token
    return False


def _texts(value: object) -> Iterator[str]:
    """Each string and payload in a Protobuf message."""
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif isinstance(value, Message):
        yield from _texts([each for _, each in value.ListFields()])
    elif isinstance(value, Iterable):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(each)


async def condemn(backend: Backend, execution: WorkflowExecution, *, is_patient: bool) -> None:
    """Queues it. One that is at work is cancelled instead, unless there is no patience left for that."""
    history = History(workflow_id=execution.id, run_id=execution.run_id)
    with naming_temporal_errors():
        if await _status(backend, history) == Status.RUNNING:
            async with backend.reading() as tx:
                entry = await histories.entry_of(tx, execution.id)
            if entry and entry.stop_signal:
                # It waits for people, and its record has all that it knows.
                history = replace(history, restart=replace(entry, stopping=False))
            elif is_patient:
                with if_it_exists():
                    handle = backend.temporal.get_workflow_handle(execution.id, run_id=execution.run_id)
                    await handle.cancel(rpc_timeout=RPC_TIMEOUT)
                return
    async with backend.transaction() as tx:
        await histories.add(tx, [history])


async def take_turn(backend: Backend) -> None:
    """Takes some of the queue a step further. Any number of workers may do so at once."""
    async with backend.reading() as tx:
        due = await histories.take(tx, _IN_A_TURN)
    for history in due:
        try:
            with naming_temporal_errors():
                await (_delete if history.run_id else _list_runs)(backend, history)
        except TemporalRefused as refusal:
            log.warning("A workflow's history could not be deleted: %s", refusal)


async def _list_runs(backend: Backend, history: History) -> None:
    """Replaces a workflow in the queue by its runs: the last, those that it continues, and its parts'."""
    runs = list[History]()
    with if_it_exists():
        handle = backend.temporal.get_workflow_handle(history.workflow_id)
        last = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        if last.status != Status.RUNNING:
            runs.append(replace(history, run_id=last.run_id))
        else:
            async with backend.reading() as tx:
                entry = await histories.entry_of(tx, history.workflow_id)
            # It is about to close. Otherwise it has to go on: a backend may give two records the same id.
            if not entry or entry.stopping:
                return
        runs += [each async for each in _closed_runs(backend, history.workflow_id)]
    async with backend.transaction() as tx:
        await histories.add(tx, runs)
        await histories.remove(tx, history)
    for each in {each.run_id: each for each in runs}.values():
        await _delete(backend, each)


async def _closed_runs(backend: Backend, workflow_id: str) -> AsyncIterator[History]:
    query = f"WorkflowId = {_quoted(workflow_id)} OR WorkflowId STARTS_WITH {_quoted(workflow_id + '/')}"
    async for each in backend.temporal.list_workflows(query, rpc_timeout=RPC_TIMEOUT):
        if each.status != Status.RUNNING and (each.id == workflow_id or each.parent_id == workflow_id):
            yield History(workflow_id=each.id, run_id=each.run_id)


async def _delete(backend: Backend, history: History) -> None:
    if await _status(backend, history) is None:
        async with backend.transaction() as tx:
            await histories.remove(tx, history)
            if history.restart:
                # The reconciler drops the entry if it sees the workflow terminated.
                await histories.put_back(tx, history.restart)
                dispatch_after_commit(tx, history.restart)
    elif not history.is_asked_for:
        request = DeleteWorkflowExecutionRequest(
            namespace=backend.temporal.namespace,
            workflow_execution=Execution(workflow_id=history.workflow_id, run_id=history.run_id),
        )
        with if_it_exists():
            await backend.temporal.workflow_service.delete_workflow_execution(request, timeout=RPC_TIMEOUT)
        async with backend.transaction() as tx:
            await histories.mark_asked(tx, history)


async def _status(backend: Backend, history: History) -> Status | None:
    with if_it_exists():
        handle = backend.temporal.get_workflow_handle(history.workflow_id, run_id=history.run_id)
        return (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status
    return None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
