"""Setting the retention, and deleting what has outlived it."""

from collections.abc import Awaitable, Callable
from functools import partial

from domain.access.actors import Actor
from domain.access.events import change
from domain.forgetting.erasures import FINDINGS_KEPT
from domain.forgetting.retention import Retention
from domain.runs.runs import RunSource
from services.access import events
from services.forgetting.deleting import drop_answers
from services.runtime.backend import Backend, Tx
from store.base import lock
from store.forgetting import deleting, erasures, retention

TURN_SECONDS = 60
_RUNS_AT_ONCE = 500


async def get(tx: Tx, actor: Actor) -> Retention:
    actor.require_role("admin")
    return await retention.get(tx)


async def update(tx: Tx, actor: Actor, new: Retention) -> Retention:
    actor.require_role("admin")
    await lock(tx, "retention")
    before = await retention.get(tx)
    for name in sorted(new.model_fields_set):
        await retention.put(tx, name, getattr(new, name))
    if (after := await retention.get(tx)) != before:
        await events.record(tx, actor.subject, "retention.updated", **change(dict(before), dict(after)))
    return after


async def sweep(backend: Backend) -> None:
    """Each batch is a transaction that reads the setting anew, so that a mistaken one can be stopped."""
    async with backend.transaction() as tx:
        await erasures.drop_findings(tx, FINDINGS_KEPT)
    batches: list[Callable[[Tx, Retention], Awaitable[bool]]] = [
        partial(_delete_runs, source="traffic"),
        partial(_delete_runs, source="executed"),
        _delete_evaluation,
    ]
    while batches:
        batch = batches.pop(0)
        async with backend.transaction() as tx:
            await lock(tx, "retention")
            if await batch(tx, await retention.get(tx)):
                batches.append(batch)


async def _delete_runs(tx: Tx, kept: Retention, source: RunSource) -> bool:
    days = kept.traffic_days if source == "traffic" else kept.run_days
    if not (days and (old := await retention.old_runs(tx, source, days, _RUNS_AT_ONCE))):
        return False
    await deleting.delete_runs(tx, await deleting.with_delegated(tx, old), with_traces=True)
    return True


async def _delete_evaluation(tx: Tx, kept: Retention) -> bool:
    if not (kept.evaluation_days and (old := await retention.old_evaluations(tx, kept.evaluation_days, 1))):
        return False
    await drop_answers(tx, old[0])
    return True
