import pytest

from domain.access.actors import UNNAMED
from domain.agents.drafts import NewDraft
from domain.base import replace
from domain.errors import TemporalRefused
from domain.jobs import Origin
from domain.runs.runs import NewRun
from services.agents import drafts
from services.runs import runs
from services.runtime import outbox, reconciler
from services.runtime.backend import Backend
from services.runtime.reconciler import TURN_SECONDS, reconcile, whose_turn
from tests.runs import playing
from tests.stack import ok
from worker.registry import LIFECYCLES


def connected(stack):
    return Backend.connect(stack.client["database_url"], stack.client["temporal_address"])


async def unstarted_draft(backend, **changes):
    """Its outbox entry is old enough to be reconciled."""
    async with backend.transaction() as tx:
        draft = await drafts.start(
            tx, UNNAMED, NewDraft(description="Helps."), Origin(workflow_id="unstarted")
        )
        await outbox.remove(tx, draft.id)
        entry = replace(drafts.lifecycle.entry(draft), workflow_id=f"draft-{draft.id}", **changes)
        await outbox.add(tx, entry, Origin(workflow_id="unstarted"))
        aged = "UPDATE jobs SET created_at = created_at - interval '1 minute' WHERE record_id = $1"
        await tx.exec_driver_sql(aged, (draft.id,))
    return draft


async def test_a_refusal_is_not_called_an_outage(stack, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", stack.client["temporal_address"])
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "absent")
    async with Backend.connect(stack.client["database_url"]) as backend:
        with pytest.raises(TemporalRefused, match=r"refused the request: .*absent"):
            async with backend.transaction() as tx:
                await drafts.start(tx, UNNAMED, NewDraft(description="Helps."), Origin())


async def test_a_job_whose_start_is_refused_fails_with_the_cause(stack):
    async with connected(stack) as backend:
        draft = await unstarted_draft(backend, agent_id="x" * 10_000)
    failed = ok(stack.http.get(f"/agents/drafts/{draft.id}?wait=60"))
    assert (failed["status"], failed["error_code"]) == ("failed", "temporal_refused")
    assert "size" in failed["error"]


async def test_a_run_that_was_saved_but_never_started_is_started(stack, model, monkeypatch):
    agent_id = stack.http.new_agent(model=model.script(playing()))
    monkeypatch.setattr(outbox, "dispatch_after_commit", lambda tx, entry: None)
    async with connected(stack) as backend, backend.transaction() as tx:
        run = await runs.start(tx, UNNAMED, agent_id, NewRun(prompt="Go."), Origin())
    assert ok(stack.http.get(f"/agents/{agent_id}/runs/{run.id}?wait=60"))["status"] == "completed"


def test_one_worker_reconciles_at_a_time_and_each_gets_its_turn():
    turns = [whose_turn(["b", "c", "a"], TURN_SECONDS * number) for number in range(4)]
    assert turns == ["a", "b", "c", "a"]


async def test_a_worker_does_nothing_out_of_turn_nor_with_a_newer_releases_job(stack, monkeypatch):
    dispatched = []

    async def dispatch(client, task_queue, entry):
        dispatched.append(entry.record_id)

    monkeypatch.setattr(reconciler, "dispatch", dispatch)
    monkeypatch.setattr(reconciler, "whose_turn", lambda alive, now: "this")
    async with connected(stack) as backend:
        draft = await unstarted_draft(backend, workflow="OfALaterRelease")
        later = LIFECYCLES | {"OfALaterRelease": drafts.lifecycle}
        await reconcile(backend, "another", later)
        await reconcile(backend, "this", LIFECYCLES)
        assert draft.id not in dispatched
        await reconcile(backend, "this", later)
        assert draft.id in dispatched
        async with backend.transaction() as tx:
            await drafts.lifecycle.end_with_workflow(tx, draft.id, "cancelled", None)
