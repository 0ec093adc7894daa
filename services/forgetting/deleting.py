"""Deleting a run or an evaluation."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from domain.access.actors import Actor
from domain.errors import Conflict
from domain.evaluations.evaluations import LISTED_KINDS
from services.access import events
from services.agents import agents
from services.evaluations import evaluations
from services.runs import runs
from services.runtime.backend import Backend, Tx
from store.forgetting import deleting, histories

_CLOSING = "still_closing"
_PAUSES = (0.05, 0.1, 0.25, 0.6, 1, 1, 2)


async def once_closed(
    backend: Backend,
    delete: Callable[[Tx, Actor, str, str], Awaitable[None]],
    actor: Actor,
    agent_id: str,
    record_id: str,
) -> None:
    """A workflow needs its record for a moment after that has ended, which a caller should not notice."""
    pauses = iter(_PAUSES)
    while True:
        try:
            async with backend.transaction() as tx:
                return await delete(tx, actor, agent_id, record_id)
        except Conflict as refusal:
            if refusal.code != _CLOSING or not (pause := next(pauses, 0)):
                raise
            await asyncio.sleep(pause)


async def delete_run(tx: Tx, actor: Actor, agent_id: str, run_id: str) -> None:
    """With the runs that it delegated."""
    await agents.find(tx, actor, agent_id, "operator")
    run = await runs.get(tx, actor, agent_id, run_id)
    actor.require_owner(run.org_unit_id)
    if run.setting.evaluation_id:
        raise Conflict("This run is a part of an evaluation. Delete that instead.", code="part_of_evaluation")
    family = await deleting.with_delegated(tx, [run_id])
    if await deleting.running(tx, [*family, run.parent_id or ""]):
        raise Conflict("The run is still going. Stop it, or wait for its end.", code="still_running")
    await _require_closed(tx, family)
    await deleting.delete_runs(tx, family)
    await events.record(
        tx, actor.subject, "run.deleted", agent_id, run.org_unit_id, run_id=run_id, delegated=len(family) - 1
    )


async def delete_evaluation(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> None:
    """Its answers go. Which cases passed stays, so no verdict or gate can change by it."""
    agent = await agents.find(tx, actor, agent_id, "operator")
    await evaluations.load(tx, evaluation_id, lock=True)
    evaluation = await evaluations.get(tx, actor, agent_id, evaluation_id)
    actor.require_owner(agent.org_unit_id)
    if evaluation.status == "running":
        raise Conflict("The evaluation is still going. Stop it, or wait for its end.", code="still_running")
    await _require_closed(tx, [evaluation_id, *await deleting.own_trials(tx, evaluation_id)])
    if await deleting.is_in_use(tx, evaluation_id):
        raise Conflict("Work that is still going uses this evaluation. Wait for its end.", code="in_use")
    await drop_answers(tx, evaluation_id)
    unit = None if evaluation.kind in LISTED_KINDS else evaluation.org_unit_id
    about = {"evaluation_id": evaluation_id, "version": evaluation.agent_version}
    await events.record(tx, actor.subject, "agent.evaluation.deleted", agent_id, unit, **about)


async def drop_answers(tx: Tx, evaluation_id: str) -> None:
    await deleting.delete_runs(tx, await deleting.own_trials(tx, evaluation_id))
    await deleting.delete_evaluation(tx, evaluation_id)


async def _require_closed(tx: Tx, record_ids: Sequence[str]) -> None:
    if await histories.with_workflows(tx, record_ids):
        raise Conflict("Its workflow is still cleaning up. Try again in a moment.", code=_CLOSING)
