"""Whether the database, Temporal and a worker are there."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from domain.errors import TemporalRefused, Unavailable
from domain.search_attributes import AGENT_ID, AGENT_VERSION
from services.runtime.backend import Backend
from services.runtime.temporal import RPC_TIMEOUT, naming_temporal_errors
from store import workers
from store.migrate import is_migrated

log = logging.getLogger(__name__)


async def check_database(backend: Backend) -> None:
    async with backend.reading() as tx:
        if not await is_migrated(tx):
            raise Unavailable("The database is not migrated: run `evaluable migrate`.", code="not_migrated")


async def check_temporal(backend: Backend) -> None:
    with naming_temporal_errors():
        request = DescribeNamespaceRequest(namespace=backend.temporal.namespace)
        await backend.temporal.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)


async def check_workers(backend: Backend) -> None:
    async with backend.reading() as tx:
        if not await workers.alive(tx):
            raise Unavailable("No worker is running.", code="no_worker")


async def wait_until_ready(backend: Backend) -> Client:
    """For a worker. Returns a client that is connected, as the SDK's worker needs."""
    for check in (check_database, check_temporal, _provide_search_attributes):
        await _until_it_passes(check, backend)
    return await backend.connected_temporal()


async def check_search_attributes(backend: Backend) -> None:
    try:
        query = f"{AGENT_ID.name} = '' AND {AGENT_VERSION.name} = 0"
        await backend.temporal.count_workflows(query, rpc_timeout=RPC_TIMEOUT)
    except RPCError:
        raise Unavailable(
            "The Temporal namespace needs the search attributes AgentId (Keyword) and AgentVersion (Int)."
        ) from None


async def _provide_search_attributes(backend: Backend) -> None:
    wanted = {
        AGENT_ID.name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
        AGENT_VERSION.name: IndexedValueType.INDEXED_VALUE_TYPE_INT,
    }
    try:
        await check_search_attributes(backend)
    except Unavailable:
        # Where this is not allowed, as on Temporal Cloud, the message tells the operator what to add.
        with suppress(RPCError):
            request = AddSearchAttributesRequest(
                namespace=backend.temporal.namespace, search_attributes=wanted
            )
            await backend.temporal.operator_service.add_search_attributes(request, timeout=RPC_TIMEOUT)
        raise


async def _until_it_passes(check: Callable[[Backend], Awaitable[None]], backend: Backend) -> None:
    said, pause = None, 0.05
    while True:
        try:
            return await check(backend)
        except (Unavailable, TemporalRefused) as error:  # The namespace may not be made yet.
            if said != error.code:
                said = error.code
                log.info("Waiting. %s", error)
        await asyncio.sleep(pause := min(pause * 1.1, 2))
