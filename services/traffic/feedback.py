"""What the user of an agent thought of a run."""

from collections.abc import Sequence

from domain.access.actors import Actor
from domain.errors import Conflict, NotFound
from domain.runs.runs import RunQuery
from domain.traffic.traffic import Feedback, NewFeedback, Rated, run_id, trace_key
from services.access import events
from services.agents import agents
from services.runs import runs
from services.runtime.backend import Tx
from store.traffic import feedback, traces


async def give(tx: Tx, actor: Actor, agent_id: str, new: NewFeedback) -> Feedback:
    await agents.find(tx, actor, agent_id, "writer")
    if new.trace_id:
        return await _give_by_trace(tx, actor, agent_id, new.trace_id, new)
    run = await runs.get(tx, actor, agent_id, str(new.run_id))
    actor.require_owner(run.org_unit_id)
    if given := await _put(tx, actor, run.id, new):
        return given
    raise NotFound(runs.lifecycle.missing, id=run.id)


async def _give_by_trace(tx: Tx, actor: Actor, agent_id: str, trace_id: str, new: NewFeedback) -> Feedback:
    key = trace_key(actor.org_unit_id, trace_id)
    # With the lock, a request that brings the trace either has committed or will find this feedback.
    await traces.lock(tx, actor.org_unit_id, {key: trace_id})
    if given := await _put(tx, actor, own := run_id(key, agent_id), new):
        return given
    if actor.role == "admin":
        found = (await runs.page(tx, actor, agent_id, RunQuery(trace_id=trace_id))).items
        if len(found) > 1:
            raise Conflict(
                "trace_id: several org units sent this trace. Give run_id.", code="ambiguous_trace"
            )
        if found and (given := await _put(tx, actor, found[0].id, new)):
            return given
    comment = await feedback.keep(tx, own, new.good, new.comment)
    return Feedback(run_id=None, trace_id=trace_id, good=new.good, comment=comment)


async def hand_over(tx: Tx, sender: Actor, run_ids: Sequence[str]) -> None:
    """Gives runs that have just arrived the feedback that came before them."""
    for run in await feedback.move_to_runs(tx, run_ids):
        await _announce(tx, sender, run)


async def _put(tx: Tx, actor: Actor, id_: str, new: NewFeedback) -> Feedback | None:
    if not (run := await feedback.put(tx, id_, new.good, new.comment)):
        return None
    await _announce(tx, actor, run)
    return Feedback(run_id=run.id, trace_id=run.trace_id, good=run.good, comment=run.comment)


async def _announce(tx: Tx, actor: Actor, run: Rated) -> None:
    """Without the comment or the user: events are kept for good, and webhooks carry them elsewhere."""
    if run.is_news:
        type_ = "agent.feedback.good" if run.good else "agent.feedback.bad"
        about = run.model_dump(include={"agent_version", "trace_id"})
        await events.record(tx, actor.subject, type_, run.agent_id, run.org_unit_id, run_id=run.id, **about)
