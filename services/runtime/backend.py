"""PostgreSQL and Temporal, as every process reaches them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Self

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import ServiceClient

from domain.errors import DatabaseUnavailable, TemporalRefused, Unavailable
from domain.jobs import OutboxEntry
from services.runtime.settings import read_settings
from services.runtime.temporal import DATA_CONVERTER, dispatch
from services.runtime.tracing import temporal_interceptors
from store.base import Tx as Tx
from store.base import create_engine, is_outage
from store.leases import Leases as Leases

log = logging.getLogger(__name__)

_DISPATCH = "outbox entries to dispatch"


def dispatch_after_commit(tx: Tx, entry: OutboxEntry) -> None:
    tx.info[_DISPATCH].append(entry)


class Backend:
    def __init__(self, database_url: str, temporal: Client) -> None:
        self.database_url = database_url
        self.temporal = temporal
        self.settings = read_settings()
        # Set when the process is told to end, so that whatever waits or streams gives its answer now.
        self.is_stopping = False
        self._engine = create_engine(database_url)
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, database_url: str | None = None, temporal_address: str | None = None
    ) -> AsyncIterator[Self]:
        """Connects to each only when it is first needed, so that one being down does not stop the other."""
        database_url = database_url or read_settings().require_database_url()
        options = {} if temporal_address else ClientConfig.load_client_connect_config()
        options.setdefault("target_host", temporal_address or "localhost:7233")
        temporal = await Client.connect(
            **options, data_converter=DATA_CONVERTER, interceptors=temporal_interceptors(), lazy=True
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
        """Commits, then tells Temporal of the outbox entries that were written in it."""
        entries: list[OutboxEntry] = []
        with naming_database_outages():
            async with self._engine.begin() as tx:
                tx.info[_DISPATCH] = entries
                yield tx
        # Side by side, so that a slow Temporal costs one wait. Those of one workflow keep their order.
        by_workflow: dict[str, list[OutboxEntry]] = {}
        for entry in entries:
            by_workflow.setdefault(entry.workflow_id, []).append(entry)
        await asyncio.gather(*map(self._dispatch_in_turn, by_workflow.values()))

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Tx]:
        """For queries alone: it saves the round trips of BEGIN and COMMIT."""
        with naming_database_outages():
            async with self._autocommit.connect() as connection:
                yield connection

    async def _dispatch_in_turn(self, entries: list[OutboxEntry]) -> None:
        for entry in entries:
            await self._dispatch(entry)

    async def _dispatch(self, entry: OutboxEntry) -> None:
        try:
            await dispatch(self.temporal, self.settings.task_queue, entry)
        except (Unavailable, TemporalRefused) as error:
            log.warning("%s is left to the reconciler: %s", entry.workflow_id, error)
            # These requests have succeeded once committed, so the caller gets no error.
            if entry.stopping or entry.stop_signal or entry.follow_up:
                return
            if isinstance(error, TemporalRefused):
                raise TemporalRefused(
                    "{cause} The record is {id}.", cause=error, id=entry.record_id
                ) from error
            raise Unavailable(
                "Temporal cannot be reached. The request is saved as {id}, and starts when it is back.",
                id=entry.record_id,
                code=error.code,
            ) from error


@contextmanager
def naming_database_outages() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_outage(error):
            raise DatabaseUnavailable("The database cannot be reached.") from error
        raise
