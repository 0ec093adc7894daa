"""Runs a worker, with the reconciler and other periodic tasks beside it, until it is told to stop."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from functools import partial

from pydantic import ValidationError
from temporalio.client import Client
from temporalio.worker import Worker

from activities.interceptor import HEARTBEAT_SECONDS, ActivityRules
from activities.llm.client import Models
from activities.llm.config import load_providers
from activities.llm.lobby import ACTIVITY_SLOTS
from activities.runs import own_queue
from domain.base import new_id
from domain.errors import TemporalRefused, Unavailable
from services.forgetting import histories, retention
from services.monitoring import monitoring, totals
from services.runtime import readiness
from services.runtime.backend import Backend
from services.runtime.reconciler import TURN_SECONDS, reconcile
from services.traffic import traces
from services.webhooks import sending
from store import workers
from worker import registry

log = logging.getLogger(__name__)


async def serve() -> None:
    # Ids sort by start, which tells the API whose default models are the newest.
    providers, worker_id = load_providers(), f"{time.time_ns()}-{new_id()}"
    async with Backend.connect() as backend, aclosing(Models(backend, providers, worker_id)) as models:
        worker, own = _workers(await readiness.wait_until_ready(backend), backend, models)
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

        async def report_presence() -> None:
            async with backend.transaction() as tx:
                await workers.note(tx, worker_id, models.defaults)

        # What start-up made lives for good, so the collector need not walk it again and again.
        gc.freeze()
        async with worker, own:
            chores = asyncio.gather(
                _every(3, report_presence),
                _every(TURN_SECONDS, lambda: reconcile(backend, worker_id, registry.LIFECYCLES)),
                _every(sending.TURN_SECONDS, lambda: sending.take_turn(backend)),
                _every(60, lambda: traces.tidy(backend)),
                _every(retention.TURN_SECONDS, lambda: retention.sweep(backend)),
                _every(histories.TURN_SECONDS, lambda: histories.take_turn(backend)),
                _every(totals.TURN_SECONDS, lambda: totals.fold(backend)),
                _every(monitoring.TURN_SECONDS, lambda: monitoring.take_turn(backend)),
                _every(600, lambda: monitoring.tidy(backend)),
            )
            log.info("The worker is polling the task queue %s.", backend.settings.task_queue)
            await stop.wait()
            chores.cancel()
            with suppress(asyncio.CancelledError):
                await chores
            # Together, so that their grace periods do not add up.
            await asyncio.gather(worker.shutdown(), own.shutdown())
        with suppress(Unavailable):
            async with backend.transaction() as tx:
                await workers.retire(tx, worker_id)


def _workers(temporal: Client, backend: Backend, models: Models) -> tuple[Worker, Worker]:
    """For the shared task queue, and for this process's own."""
    worker = partial(
        Worker,
        temporal,
        activities=registry.activities(backend, models),
        interceptors=[ActivityRules()],
        # Activities mostly wait for a provider, whose gate is the real limit.
        max_concurrent_activities=ACTIVITY_SLOTS,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS - 1),
        graceful_shutdown_timeout=timedelta(seconds=10),
    )
    shared = worker(
        task_queue=backend.settings.task_queue,
        workflows=registry.WORKFLOWS,
        workflow_runner=registry.WORKFLOW_RUNNER,
        # Bad input fails its workflow, which would otherwise be retried for ever.
        workflow_failure_exception_types=[ValidationError],
        max_eager_activity_reservations_per_workflow_task=200,
        max_cached_workflows=300,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
    )
    return shared, worker(task_queue=own_queue(backend))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except (Unavailable, TemporalRefused) as error:
            log.warning("%s", error)
        except Exception:
            log.exception("A periodic task failed.")
        await asyncio.sleep(seconds)
