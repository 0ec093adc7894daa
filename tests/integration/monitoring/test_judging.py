import asyncio
import json
import threading

import pytest

from domain.monitoring.monitoring import TRIES, MonitoringSettings, workflow_id
from store.monitoring import monitoring
from tests.monitoring import RULES, agent_with_rules, call, let_traces_go_quiet, steps
from tests.runs import start
from tests.scripted_model import refusal
from tests.stack import eventually, ok
from tests.traffic import found, send


def monitor(api, agent_id, status=200, **settings):
    return ok(api.put(f"/agents/{agent_id}/monitoring", json=settings), status)


def state(api, agent_id):
    return ok(api.get(f"/agents/{agent_id}/monitoring"))


def strict(call):
    return json.dumps({"reason": "So it says.", "broken": [1] if "your refund" in call.input else []})


async def test_whole_runs_are_judged_by_their_own_versions_rules_and_again_after_a_late_span(
    api, stack, model
):
    asked, answer = threading.Event(), threading.Event()

    async def slow(call):
        asked.set()
        await asyncio.to_thread(answer.wait, 60)
        return strict(call)

    agent_id, judge = agent_with_rules(api), model.script(slow)
    send(api, [call(agent_id, 1, "From before it was on.")])
    set_up = stack.cli("agent", "monitor", agent_id, "--share", 1, "--judge-model", judge)
    assert json.loads(set_up.stdout)["share"] == 1
    assert monitor(api, agent_id, daily_budget=1000)["judge"]["model"] == judge
    assert api.edit(agent_id, definition={"constraints": ["Be kind."]})["definition_version"] == 2

    async def arrives(text, number):
        send(api, [call(agent_id, 1, text, trace_id="a1" * 16, number=number)])
        assert found(api, agent_id)[0]["broken_rules"] is None
        await let_traces_go_quiet(stack)

    await arrives("Hello.", 1)
    assert asked.wait(60)
    await arrives("Here is your refund.", 2)
    answer.set()
    [run] = eventually(lambda: found(api, agent_id, broken=True))
    assert (run["broken_rules"], len(model.calls[judge])) == (RULES[:1], 2)
    await arrives("Goodbye.", 3)
    eventually(lambda: found(api, agent_id, broken=True))

    totals = steps(api, agent_id)[1]["runs"]
    assert (totals["total"], totals["judged"], totals["broken"]) == (2, 1, 1)
    [line] = ok(api.get("/usage", params={"agent_id": agent_id}))["usage"]
    assert (line["purpose"], line["calls"], len(model.calls[judge])) == ("judge", 3, 3)
    history = await (await stack.temporal()).get_workflow_handle(workflow_id(agent_id)).fetch_history()
    assert not any(b"refund" in event.SerializeToString() for event in history.events)


async def test_the_budget_holds_and_a_judge_that_fails_leaves_runs_unjudged(api, stack, model):
    judges = {
        "sound": model.script(strict),
        "rambling": model.script(lambda call: '{"broken": [7]}'),
        "locked": model.script(lambda call: refusal(401, "Wrong key.")),
    }
    sound, rambling, locked = agents = [agent_with_rules(api) for _ in judges]
    assert state(api, sound)["share"] == 0
    monitor(api, sound, 422, share=5)
    for agent_id, judge in zip(agents, judges.values(), strict=True):
        monitor(api, agent_id, share=1, daily_budget=1, judge={"model": judge})
        send(api, [call(agent_id, 1) for _ in range(3)])
    await let_traces_go_quiet(stack)

    eventually(lambda: found(api, sound, broken=False))
    eventually(lambda: state(api, rambling)["error"] and state(api, locked)["error"])
    assert (len(model.calls[judges["sound"]]), state(api, sound)["spent_today"]) == (1, 1)
    assert (state(api, rambling)["failed_today"], state(api, rambling)["paused_until"]) == (1, None)
    assert (state(api, locked)["spent_today"], bool(state(api, locked)["paused_until"])) == (0, True)
    assert {run["broken_rules"] for each in (rambling, locked) for run in found(api, each)} == {None}

    # Nothing was lost to the pause. A run that is executed here is judged too, and an open trace is not.
    assert monitor(api, locked, daily_budget=1000, judge={"model": judges["sound"]})["error"] is None
    send(api, [call(locked, 1, "Still going.")])
    start(api, locked)
    eventually(lambda: len(found(api, locked, broken=False)) == 4)
    assert [run["answer"] for run in found(api, locked) if run["broken_rules"] is None] == ["Still going."]


@pytest.fixture
async def drawn(api, stack, backend):
    """A run of an agent whose judging is off, so that the workers leave it alone."""
    agent_id = agent_with_rules(api)
    send(api, [call(agent_id, 1)])
    await let_traces_go_quiet(stack)
    run_id = found(api, agent_id)[0]["id"]
    async with backend.transaction() as tx:
        await tx.execute(monitoring.drawn.insert().values(run_id=run_id, agent_id=agent_id, lot=0))
    return agent_id, run_id


async def test_each_try_that_is_charged_is_made(backend, drawn):
    agent_id, run_id = drawn
    async with backend.transaction() as tx:
        await monitoring.save(tx, agent_id, MonitoringSettings(share=1, daily_budget=1000))
        for _ in range(TRIES):
            assert await monitoring.take(tx, agent_id, 8) == [run_id]
            assert await monitoring.is_wanted(tx, run_id)
        assert await monitoring.take(tx, agent_id, 8) == []


async def test_a_judgement_does_not_wait_for_a_deletion_that_will_wait_for_it(api, backend, drawn):
    agent_id, run_id = drawn
    async with backend.transaction() as deleting:
        await deleting.execute(monitoring.drawn.delete().where(monitoring.drawn.c.run_id == run_id))
        async with asyncio.timeout(60), backend.transaction() as tx:
            await monitoring.save_judgement(tx, run_id, RULES)
    assert found(api, agent_id)[0]["broken_rules"] == RULES
