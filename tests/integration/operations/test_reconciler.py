import pytest
from temporalio.service import RPCError

from domain.access.actors import UNNAMED
from domain.agents.drafts import NewDraft
from domain.base import replace
from domain.errors import TemporalRefused
from domain.jobs import Origin
from services.agents import drafts
from services.runtime import outbox
from services.runtime.backend import Backend
from services.runtime.reconciler import reconcile
from tests.stack import Stack, ok
from worker.registry import LIFECYCLES


@pytest.fixture(scope="module")
def stack(stack_env, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("reconciler"), stack_env) as running:
        yield running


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
        await tx.exec_driver_sql("UPDATE jobs SET created_at = created_at - interval '1 minute'")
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


async def test_only_the_newest_worker_reconciles(stack):
    async def report(worker_id):
        async with backend.transaction() as tx:
            await outbox.note_worker(tx, worker_id)

    async with connected(stack) as backend:
        # Both sort after the stack's own worker.
        await report("y")
        await report("z")
        draft = await unstarted_draft(backend)
        await reconcile(backend, "y", LIFECYCLES)
        with pytest.raises(RPCError, match="not found"):
            await backend.temporal.get_workflow_handle(f"draft-{draft.id}").describe()
        await reconcile(backend, "z", LIFECYCLES)
        assert await backend.temporal.get_workflow_handle(f"draft-{draft.id}").describe()
