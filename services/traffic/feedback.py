"""What the user of an agent thought of a run."""

from domain.access.actors import Actor
from domain.runs.runs import RunQuery
from domain.traffic.traffic import Feedback, NewFeedback, run_id, trace_key
from services.agents import agents
from services.runs import runs
from services.runtime.backend import Tx
from store.traffic import feedback, traces


async def give(tx: Tx, actor: Actor, agent_id: str, new: NewFeedback) -> Feedback:
    """It replaces the run's earlier feedback, comment included."""
    await agents.find(tx, actor, agent_id, "writer")
    good, comment = new.good, new.comment or None
    if new.trace_id:
        rated = await _give_by_trace(tx, actor, agent_id, new.trace_id, good, comment)
        return Feedback(run_id=rated, trace_id=new.trace_id, good=good, comment=comment)
    run = await runs.get(tx, actor, agent_id, str(new.run_id))
    actor.require_owner(run.org_unit_id)
    await feedback.put(tx, run.id, good, comment)
    return Feedback(run_id=run.id, trace_id=run.trace_id, good=good, comment=comment)


async def _give_by_trace(
    tx: Tx, actor: Actor, agent_id: str, trace_id: str, good: bool, comment: str | None
) -> str | None:
    key = trace_key(actor.org_unit_id, trace_id)
    # With the lock, a request that brings the trace either has committed or will find this feedback.
    await traces.lock(tx, actor.org_unit_id, {key: trace_id})
    if await feedback.put(tx, own := run_id(key, agent_id), good, comment):
        return own
    if actor.role == "admin":
        found = (await runs.page(tx, actor, agent_id, RunQuery(trace_id=trace_id))).items
        if len(found) == 1 and await feedback.put(tx, found[0].id, good, comment):
            return found[0].id
    await feedback.keep(tx, own, good, comment)
    return None
