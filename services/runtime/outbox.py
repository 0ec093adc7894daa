"""Starting and stopping the workflow behind a record."""

from datetime import timedelta
from typing import TypeVar

from domain.access.actors import Actor
from domain.base import digest, new_id, replace
from domain.errors import Conflict
from domain.jobs import Job, Origin, OutboxEntry
from domain.runs.runs import RUN_AGENT
from services.runtime.backend import Tx, dispatch_after_commit
from store import outbox

JobT = TypeVar("JobT", bound=Job)


async def claim(tx: Tx, actor: Actor, origin: Origin, *request: object) -> tuple[str, bool]:
    """An id for the request's record, and whether the record is still to be made."""
    fresh = new_id()
    if origin.key is None:
        return fresh, True
    asked = digest(*request)
    first, record_id = await outbox.claim_key(tx, digest(actor.subject, origin.key), asked, fresh)
    if first != asked:
        raise Conflict("This Idempotency-Key was used for another request.", code="idempotency_key_reused")
    return record_id, record_id == fresh


async def start(tx: Tx, job: OutboxEntry, origin: Origin) -> None:
    await outbox.add(tx, job)
    if origin.workflow_id is None:
        dispatch_after_commit(tx, job)


async def stop(tx: Tx, record_id: str) -> None:
    """For a record that was ended from outside its workflow."""
    if job := await outbox.mark_stopping(tx, record_id):
        dispatch_after_commit(tx, job)


async def stop_for_deleted(tx: Tx, agent_id: str) -> None:
    """Nobody can read, cancel or decide anything of a deleted agent's. Its runs notice by themselves."""
    for job in await outbox.of_agent(tx, agent_id):
        if job.workflow != RUN_AGENT:
            await stop(tx, job.record_id)


async def close(tx: Tx, record_id: str) -> bool:
    """For a workflow that is ending or has ended. False if the job was closed before."""
    return await outbox.remove(tx, record_id)


async def open_jobs(tx: Tx) -> list[OutboxEntry]:
    """Oldest first. Leaves out the newest, whose workflows are about to be started by whoever made them."""
    return await outbox.open_for(tx, timedelta(seconds=2))


async def with_waiting_on(tx: Tx, record: JobT) -> JobT:
    if record.status == "running" and not await outbox.live_workers(tx):
        return replace(record, waiting_on="no worker")
    return record


live_workers = outbox.live_workers
note_worker = outbox.note_worker
forget_worker = outbox.forget_worker
