"""PostgreSQL and Temporal, as every process reaches them."""

import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Self

from temporalio.client import Client
from temporalio.common import (
    SearchAttributeKey,
    SearchAttributePair,
    TypedSearchAttributes,
    WorkflowIDConflictPolicy,
    WorkflowIDReusePolicy,
)
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode, ServiceClient

from domain.errors import Invalid, Unavailable
from domain.jobs import AGENT_ID_ATTRIBUTE, AGENT_VERSION_ATTRIBUTE, TASK_QUEUE, OutboxEntry
from services.runtime.tracing import temporal_interceptors
from store.base import Tx as Tx
from store.base import create_engine, is_outage
from store.leases import Leases as Leases

log = logging.getLogger(__name__)

RPC_TIMEOUT = timedelta(seconds=4)
_DISPATCH = "jobs to dispatch"


def dispatch_after_commit(tx: Tx, job: OutboxEntry) -> None:
    tx.info[_DISPATCH].append(job)


def configured_database_url() -> str:
    url = os.environ.get("DATABASE_URL", "")
    if not url.startswith(("postgresql://", "postgres://")):
        raise Invalid("Set DATABASE_URL to a URL that begins with postgresql://.")
    return url


class Backend:
    def __init__(self, database_url: str, temporal: Client) -> None:
        self.database_url = database_url
        self.temporal = temporal
        self.task_queue = os.environ.get("EVALUABLE_TASK_QUEUE", TASK_QUEUE)
        # Set when the process is told to end, so that whatever waits or streams gives its answer now.
        self.is_stopping = False
        self._engine = create_engine(database_url)
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, database_url: str | None = None, temporal_address: str | None = None
    ) -> AsyncIterator[Self]:
        """Connects to each only when it is first needed, so that one being away does not stop the other."""
        database_url = database_url or configured_database_url()
        options = {} if temporal_address else ClientConfig.load_client_connect_config()
        options.setdefault("target_host", temporal_address or "localhost:7233")
        temporal = await Client.connect(
            **options, data_converter=pydantic_data_converter, interceptors=temporal_interceptors(), lazy=True
        )
        backend = cls(database_url, temporal)
        try:
            yield backend
        finally:
            await backend._engine.dispose()

    async def connected_temporal(self) -> Client:
        service = await ServiceClient.connect(replace(self.temporal.service_client.config, lazy=False))
        return Client(**self.temporal.config() | {"service_client": service})

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tx]:
        """Commits, then tells Temporal of the jobs that were started or stopped in it."""
        jobs: list[OutboxEntry] = []
        with naming_database_outages():
            async with self._engine.begin() as tx:
                tx.info[_DISPATCH] = jobs
                yield tx
        for job in jobs:
            await self._dispatch_now(job)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Tx]:
        """For queries alone: it saves the round trips of BEGIN and COMMIT."""
        with naming_database_outages():
            async with self._autocommit.connect() as connection:
                yield connection

    async def dispatch(self, job: OutboxEntry) -> None:
        """Starts the job's workflow, or stops it. Doing so twice does no harm."""
        with naming_temporal_outages():
            await (self._stop(job) if job.stopping else self._start(job))

    async def _dispatch_now(self, job: OutboxEntry) -> None:
        try:
            await self.dispatch(job)
        except Unavailable as error:
            log.warning("%s is left to the reconciler: %s", job.workflow_id, error)
            # A proposal is filed or decided, and a job is stopped, by the commit alone.
            if not (job.stopping or job.stop_signal or job.incidental):
                raise Unavailable(
                    "Temporal cannot be reached. The request is saved as {id}, and starts when it is back.",
                    id=job.record_id,
                    code=error.code,
                ) from error

    async def _start(self, job: OutboxEntry) -> None:
        attributes: list[SearchAttributePair[str] | SearchAttributePair[int]] = []
        if job.agent_id:
            attributes.append(
                SearchAttributePair(SearchAttributeKey.for_keyword(AGENT_ID_ATTRIBUTE), job.agent_id)
            )
        if job.agent_version:
            attributes.append(
                SearchAttributePair(SearchAttributeKey.for_int(AGENT_VERSION_ATTRIBUTE), job.agent_version)
            )
        with suppress(WorkflowAlreadyStartedError):
            await self.temporal.start_workflow(
                job.workflow,
                job.input,
                id=job.workflow_id,
                task_queue=self.task_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                search_attributes=TypedSearchAttributes(attributes),
                static_summary=job.summary,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def _stop(self, job: OutboxEntry) -> None:
        handle = self.temporal.get_workflow_handle(job.workflow_id)
        try:
            if job.stop_signal:
                await handle.signal(job.stop_signal, rpc_timeout=RPC_TIMEOUT)
            else:
                await handle.cancel(rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise


@contextmanager
def naming_database_outages() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_outage(error):
            raise Unavailable("The database cannot be reached.", code="database_unavailable") from error
        raise


@contextmanager
def naming_temporal_outages() -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError) as error:  # The SDK raises the latter when it cannot connect at all.
        raise Unavailable(
            "Temporal cannot be reached: {cause}", cause=str(error)[:200], code="temporal_unavailable"
        ) from error
