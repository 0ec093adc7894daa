"""One provider's trouble holds up no other work, and whatever waits says what for."""

import json

import asyncpg

from tests.runs import start
from tests.scripted_model import Crowd, refusal
from tests.stack import cases, eventually, ok


def test_whatever_waits_for_a_hanging_provider_says_so(api, model):
    name = model.script(Crowd(600))
    agent_id = api.new_agent(cases(10), model=name)
    run = start(api, agent_id)
    routes = [api.start_evaluation(agent_id), f"/agents/{agent_id}/runs/{run['id']}"]
    for route in routes:
        eventually(lambda route=route: ok(api.get(route))["waiting_on"] == "provider slow")
        assert ok(api.post(f"{route}/cancel"))["waiting_on"] is None


def test_one_long_retry_after_holds_up_only_its_own_call(api, model):
    name = model.script(lambda call: refusal(429, headers={"Retry-After": "3600"}))
    held = api.start_evaluation(api.new_agent(cases(1), model=name))
    eventually(lambda: ok(api.get(held))["waiting_on"] == "rate limited")
    model.script(lambda call: call.input, name)
    assert api.evaluate(api.new_agent(cases(20), model=name))["passed"] == 20
    assert ok(api.get(held))["waiting_on"] == "rate limited"
    ok(api.post(f"{held}/cancel"))


def test_a_long_retry_after_does_not_outlast_patience(api, model):
    name = model.script(lambda call: refusal(429, "Come back later.", headers={"Retry-After": "3600"}))
    ended = api.evaluate(api.new_agent(cases(30), provider="impatient", model=name))
    assert (ended["status"], ended["errors"]) == ("incomplete", 30)
    assert "Come back later." in ended["error"]


def test_cases_that_always_fail_do_not_hold_up_those_behind_them(api, model):
    bad = {case["input"] for case in cases(50)}
    name = model.script(lambda call: refusal(500) if call.input in bad else call.input)
    ended = api.evaluate(api.new_agent(cases(200), model=name), reuse=True)
    assert (ended["passed"], ended["errors"], ended["error"]) == (150, 50, None)


async def test_a_wide_evaluation_on_a_hanging_provider_holds_up_nothing(api, stack, model):
    agent_id = api.new_agent(cases(1001), provider="narrow", model=model.script(Crowd(600)))
    route = api.start_evaluation(agent_id, concurrency=700)
    eventually(lambda: ok(api.get(route))["waiting_on"])
    assert api.evaluate(api.new_agent(cases(3)))["passed"] == 3
    parent = (await stack.temporal()).get_workflow_handle(ok(api.get(route))["workflow_id"])
    assert len((await parent.describe()).raw_description.pending_children) == 1
    ok(api.post(f"{route}/cancel"))


async def test_waiting_calls_stop_by_the_record_if_temporal_does_not_tell_them(api, stack, model):
    route = api.start_evaluation(api.new_agent(cases(2), model=model.script(crowd := Crowd(600))))
    eventually(lambda: crowd.inside == 2)
    database = await asyncpg.connect(stack.client["database_url"])
    await database.execute(
        "UPDATE evaluations SET status = 'cancelled' WHERE id = $1", ok(api.get(route))["id"]
    )
    await database.close()
    eventually(lambda: crowd.inside == 0, seconds=30)


def test_a_retry_asks_only_for_what_was_not_graded(api, stack, model):
    name = model.script(lambda call: refusal(400) if "word-0." in call.input else call.input)
    judge = model.script(
        lambda call: refusal(400) if "word-1." in call.input else json.dumps({"verdict": "pass"})
    )
    agent_id = api.new_agent(cases(4, checks=[{"type": "judge", "value": "It is polite."}]), model=name)
    first = api.evaluate(agent_id, judge={"model": judge})
    assert (first["passed"], first["errors"]) == (2, 2)
    model.script(lambda call: call.input, name)
    model.script(lambda call: json.dumps({"verdict": "pass"}), judge)
    api.edit(agent_id, model="not-the-one-that-was-measured")

    shown = stack.cli("agent", "eval-show", agent_id)
    assert (shown.returncode, json.loads(shown.stdout)["id"]) == (3, first["id"])
    done = stack.cli("agent", "eval-retry", agent_id, first["id"])
    again = json.loads(done.stdout)
    assert (done.returncode, again["status"], again["passed"]) == (0, "completed", 4)
    assert (again["usage"]["calls"], again["judge_usage"]["calls"]) == (1 + 2, 2)
    refused = api.post(f"/agents/{agent_id}/evaluations/{again['id']}/retry")
    assert ok(refused, 409)["code"] == "nothing_to_retry"


def test_calls_that_time_out_do_not_end_an_evaluation_before_others_were_tried(api, model):
    hanging = [Crowd(600), Crowd(600)]
    name = model.script(lambda call: hanging.pop()(call) if hanging else call.input)
    assert (
        api.evaluate(api.new_agent(cases(6), provider="impatient", model=name), concurrency=2)["passed"] == 6
    )


def test_a_retry_of_a_stopped_evaluation_keeps_the_answers_that_wait_for_the_judge(api, model):
    name, judge = model.script(lambda call: call.input), model.script(crowd := Crowd(600))
    agent_id = api.new_agent(cases(3, checks=[{"type": "judge", "value": "It is polite."}]), model=name)
    route = api.start_evaluation(agent_id, judge={"model": judge})
    eventually(lambda: crowd.inside == 3)
    ok(api.post(f"{route}/cancel"))
    model.script(lambda call: "pass", judge)
    assert (ok(api.post(f"{route}/retry?wait=100"))["passed"], len(model.calls[name])) == (3, 3)
    # The provider has read the calls that were cancelled.
    eventually(lambda: ok(api.get(route))["judge_usage"]["calls"] == 3)
