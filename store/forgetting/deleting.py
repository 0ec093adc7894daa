"""Deleting runs, and all of a result but its status."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.traffic.traffic import trace_key
from store import schema
from store.base import Tx, among
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.forgetting import histories
from store.forgetting.histories import History
from store.migrate import all_tables
from store.outbox import outbox
from store.proposals.improvements import improvements
from store.runs.runs import runs
from store.runs.transcripts import entries
from store.suites.suites import cases
from store.traffic.traces import traces
from store.verdicts.coverage import coverages

# Whose a deleted run was, if a case was saved from it: erasing that user must still reach the case.
saved_runs = sa.Table(
    "deleted_saved_runs", schema.metadata, sa.Column("id", sa.Text, primary_key=True), schema.text("user_id")
)

_r, _e, _s = runs.c, evaluations.c, results.c

# The search for the text spares most bodies from being parsed.
saved_from = sa.case(
    (cases.c.body.contains('"run_id":'), cases.c.body.cast(sa.JSON)["metadata"]["run_id"].as_string())
)
evaluation_is_in_use = sa.or_(
    _e.status == "running",
    sa.exists().where(outbox.c.record_id.in_([_e.id, _e.parent_id])),
    *(
        sa.exists().where(each.c.status == "running", each.c.baseline_id == _e.id)
        for each in (improvements, coverages)
    ),
)


async def with_delegated(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    found, level = dict.fromkeys(run_ids), list(run_ids)
    while level := list(await tx.scalars(sa.select(_r.id).where(among(_r.parent_id, level)))):
        found |= dict.fromkeys(level)
    return list(found)


async def running(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    return list(await tx.scalars(sa.select(_r.id).where(among(_r.id, run_ids), _r.status == "running")))


async def delete_runs(tx: Tx, run_ids: Sequence[str], *, with_traces: bool = False) -> None:
    """A trace that stays knows its spans' ids, so that sending them again does not bring the run back."""
    chosen = among(_r.id, run_ids)
    about = _r.workflow_id, _r.org_unit_id, _r.trace_id, _r.user_id, _r.agent_id, _r.parent_id
    found = (await tx.execute(sa.select(*about).where(chosen))).all()
    if keys := [trace_key(each.org_unit_id, each.trace_id) for each in found if each.trace_id]:
        # First, and in order, as whoever stores spans locks them.
        its = among(traces.c.key, keys)
        await tx.execute(sa.select(traces.c.key).where(its).order_by(traces.c.key).with_for_update())
        emptied = sa.update(traces).values(spans=None, heard_at=None)
        await tx.execute((sa.delete(traces) if with_traces else emptied).where(its))
    if agent_ids := list({each.agent_id for each in found if each.user_id}):
        saved = sa.select(saved_from).where(among(cases.c.agent_id, agent_ids))
        users = sa.select(_r.id, _r.user_id).where(chosen, _r.user_id.is_not(None), _r.id.in_(saved))
        await tx.execute(insert(saved_runs).from_select(["id", "user_id"], users).on_conflict_do_nothing())
    if parents := [each.parent_id for each in found if each.parent_id]:
        links = among(entries.c.run_id, parents), among(entries.c.child_id, run_ids)
        await tx.execute(sa.update(entries).where(*links).values(child_id=None))
    await histories.add(tx, (History(workflow_id=each.workflow_id) for each in found))
    await _delete_dependents(tx, runs, chosen)
    await tx.execute(sa.update(results).where(among(_s.run_id, run_ids)).values(run_id=None))
    await tx.execute(sa.delete(runs).where(chosen))


async def is_in_use(tx: Tx, evaluation_id: str) -> bool:
    return bool(await tx.scalar(sa.select(evaluation_is_in_use).where(_e.id == evaluation_id)))


async def trials_of(tx: Tx, which: sa.ColumnElement[bool]) -> list[str]:
    """The runs behind these results."""
    trials = await tx.scalars(sa.select(_s.run_id).where(which, _s.run_id.is_not(None)))
    return await with_delegated(tx, list(trials))


async def own_trials(tx: Tx, evaluation_id: str) -> list[str]:
    return await trials_of(tx, _s.evaluation_id == evaluation_id)


async def delete_evaluation(tx: Tx, evaluation_id: str) -> None:
    """Which cases passed stays, as baselines, drift and verdicts rest on it."""
    await blank_results(tx, _s.evaluation_id == evaluation_id, "[deleted]")
    query = sa.update(evaluations).where(_e.id == evaluation_id).values(deleted_at=sa.func.now())
    await histories.add(tx, [History(workflow_id=str(await tx.scalar(query.returning(_e.workflow_id))))])


async def blank_results(tx: Tx, which: sa.ColumnElement[bool], mark: str, **more: object) -> None:
    """Their labels go too. Nothing is left that could be reused, or graded again."""
    await _delete_dependents(tx, results, which)
    lists: dict[str, Any] = {
        name: [] for name in ("tool_calls", "conversation", "missed", "unexpected", "checks")
    }
    texts = {
        "answer": sa.case((_s.status.in_(("passed", "failed")), mark)),
        "error": sa.case((_s.status == "error", mark)),
    }
    query = sa.update(results).where(which)
    await tx.execute(query.values(**lists, **texts, **more, details=None, request_digest=None))


async def _delete_dependents(tx: Tx, table: sa.Table, which: sa.ColumnElement[bool]) -> None:
    """The rows of any other table that refer to these."""
    for other in reversed(all_tables().sorted_tables):
        for key in other.foreign_key_constraints:
            if key.referred_table is table and other is not table:
                referring = (each.parent == each.column for each in key.elements)
                await tx.execute(sa.delete(other).where(which, *referring))
