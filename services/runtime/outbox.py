"""The outbox. An entry commits with its record, and its workflow is started or stopped after the commit."""

from datetime import timedelta

from pydantic import BaseModel

from domain.access.actors import Actor
from domain.base import digest, new_id
from domain.errors import Conflict
from domain.jobs import Origin, OutboxEntry
from domain.runs.runs import RUN_AGENT
from services.runtime.backend import Tx, dispatch_after_commit
from store import outbox

is_open = outbox.is_open
remove = outbox.remove


async def claim(tx: Tx, actor: Actor, origin: Origin, *request: object) -> tuple[str, bool]:
    """An id for the request's record, and whether it is new. A repeated idempotency key gets the first id."""
    fresh = new_id()
    if origin.key is None:
        return fresh, True
    # Without the defaults, so that a field which a later release adds leaves it as it is.
    asked = digest(
        *(
            each.model_dump(mode="json", exclude_defaults=True) if isinstance(each, BaseModel) else each
            for each in request
        )
    )
    first, record_id = await outbox.claim_key(tx, digest(actor.subject, origin.key), asked, fresh)
    # A workflow's key is its run's id, so its input is the same, though another release may digest it anew.
    if first not in (asked, "") and not origin.workflow_id:
        raise Conflict("This Idempotency-Key was used for another request.", code="idempotency_key_reused")
    return record_id, record_id == fresh


async def add(tx: Tx, entry: OutboxEntry, origin: Origin) -> None:
    await outbox.add(tx, entry)
    if origin.workflow_id is None:
        dispatch_after_commit(tx, entry)


async def stop(tx: Tx, record_id: str) -> None:
    """Stops the workflow of a record that was ended from outside it."""
    if entry := await outbox.mark_stopping(tx, record_id):
        dispatch_after_commit(tx, entry)


async def stop_for_deleted(tx: Tx, agent_id: str) -> None:
    """Nobody could cancel a deleted agent's work. Its runs notice by themselves."""
    for entry in await outbox.of_agent(tx, agent_id):
        if entry.workflow != RUN_AGENT:
            await stop(tx, entry.record_id)


async def entries(tx: Tx) -> list[OutboxEntry]:
    """Oldest first. Leaves out the newest, which the process that wrote them is about to dispatch."""
    return await outbox.open_for(tx, timedelta(seconds=2))
