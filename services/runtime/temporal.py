"""Starting and stopping workflows, and telling Temporal's outages from its refusals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.contrib.pydantic import PydanticPayloadConverter
from temporalio.converter import DataConverter
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.service import RPCStatusCode as Code

from domain.base import Record
from domain.errors import TemporalRefused, Unavailable
from domain.jobs import OutboxEntry
from domain.search_attributes import attributes_of

RPC_TIMEOUT = timedelta(seconds=4)
_NOT_ALLOWED = (Code.PERMISSION_DENIED, Code.UNAUTHENTICATED)
_PERMANENT = (*_NOT_ALLOWED, Code.INVALID_ARGUMENT, Code.NOT_FOUND, Code.UNIMPLEMENTED)


class _Payloads(PydanticPayloadConverter):
    """A record may come from a worker of a newer release, so unknown keys are ignored at any depth."""

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        match type_hints:
            case [type() as hint] if issubclass(hint, Record) and len(payloads) == 1:
                return [hint.model_validate_json(payloads[0].data, extra="ignore")]
        return super().from_payloads(payloads, type_hints)


DATA_CONVERTER = DataConverter(payload_converter_class=_Payloads)


async def dispatch(client: Client, task_queue: str, entry: OutboxEntry) -> None:
    """Starts the entry's workflow, or stops it. It is idempotent."""
    with naming_temporal_errors():
        await (_stop(client, entry) if entry.stopping else _start(client, task_queue, entry))


async def _start(client: Client, task_queue: str, entry: OutboxEntry) -> None:
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            entry.workflow,
            entry.input,
            id=entry.workflow_id,
            task_queue=task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            search_attributes=attributes_of(entry.agent_id, entry.agent_version),
            static_summary=entry.summary,
            rpc_timeout=RPC_TIMEOUT,
        )


async def keep_running(
    client: Client, task_queue: str, workflow: str, workflow_id: str, argument: object, summary: str
) -> None:
    """For a workflow that works off a queue in PostgreSQL, and is started again whenever that has work."""
    with naming_temporal_errors():
        await client.start_workflow(
            workflow,
            argument,
            id=workflow_id,
            task_queue=task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            static_summary=summary,
            rpc_timeout=RPC_TIMEOUT,
        )


async def _stop(client: Client, entry: OutboxEntry) -> None:
    handle = client.get_workflow_handle(entry.workflow_id)
    with if_it_exists():
        if entry.stop_signal:
            await handle.signal(entry.stop_signal, rpc_timeout=RPC_TIMEOUT)
        else:
            await handle.cancel(rpc_timeout=RPC_TIMEOUT)


@contextmanager
def if_it_exists() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != Code.NOT_FOUND:
            raise


@contextmanager
def naming_temporal_errors() -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError) as error:  # The SDK raises the latter when it cannot connect at all.
        cause = str(error)[:200]
        if isinstance(error, RPCError) and error.status in _PERMANENT:
            raise TemporalRefused("Temporal refused the request: {cause}", cause=cause) from error
        raise Unavailable(
            "Temporal cannot be reached: {cause}", cause=cause, code="temporal_unavailable"
        ) from error
