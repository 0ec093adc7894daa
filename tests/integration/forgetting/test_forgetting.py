"""These share a stack of their own, as an erasure reads every history and a retention holds for all."""

import asyncio
import json
import os
import signal
import subprocess
import threading

import asyncpg
import pytest

from services.forgetting.histories import take_turn
from services.forgetting.retention import sweep
from services.runtime.backend import Backend
from services.runtime.temporal import if_it_exists
from stack.programs import program
from tests import traffic
from tests.runs import agent_with, finished, playing, route, start
from tests.stack import Stack, cases, eventually, ok

ADDRESS = "Zoë Quillfeather, 12 Яблочная"
# What any spelling or clipping of it leaves.
TRACES = ("quillfe", "яблочная", "u044f\\u0431")
TOTALS = ("total", "passed", "failed", "errors", "pass_rate", "interval")


@pytest.fixture(scope="module")
def stack(stack_env, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("forgetting"), stack_env) as running:
        yield running


@pytest.fixture(scope="module")
def api(stack):
    return stack.http


def dump(stack):
    command = [asyncio.run(program("pg_dump")), stack.client["database_url"]]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Bytes are dumped in hex.
    packed = [each[3:] for each in text.split() if each.startswith("\\\\x")]
    return (text + "".join(bytes.fromhex(each).decode(errors="replace") for each in packed)).lower()


def histories(stack):
    """The text of each, by its workflow's id."""

    async def read():
        temporal, found = await stack.temporal(), {}
        async for each in temporal.list_workflows():
            with if_it_exists():
                history = await temporal.get_workflow_handle(each.id, run_id=each.run_id).fetch_history()
                encoded = b"".join(event.SerializeToString() for event in history.events)
                found[each.id] = found.get(each.id, "") + encoded.decode(errors="replace").lower()
        return found

    return asyncio.run(read())


def sql(stack, statement):
    async def run():
        connection = await asyncpg.connect(stack.client["database_url"])
        try:
            return await connection.fetch(statement)
        finally:
            await connection.close()

    return asyncio.run(run())


def start_directly(stack, workflow, request, workflow_id):
    async def run():
        await (await stack.temporal()).start_workflow(
            workflow, request, id=workflow_id, task_queue="evaluable"
        )

    asyncio.run(run())


def at_once(stack, chore):
    """Does what a worker would do at its next turn."""

    async def run():
        async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
            await chore(backend)

    asyncio.run(run())


def erase(api, **new):
    return ok(api.post("/erasures?wait=100", json=new), 200)


def holds(text, traces=TRACES):
    return [each for each in traces if each in text]


def test_a_text_is_erased_from_the_dump_and_every_history_and_totals_stay(stack, api, model):
    theirs = [
        {"input": f"{'Please send it. ' * 3}{ADDRESS}", "must_contain": ["never said"]},
        {"name": "in a check", "input": "Hello.", "must_not_contain": [json.dumps(ADDRESS)]},
    ]
    agent_id = api.new_agent([*cases(2), *theirs])
    suite = f"/agents/{agent_id}/evaluation-suite"
    evaluation, old = api.evaluate(agent_id), ok(api.get(suite))["revision"]
    ok(api.put(suite, json={"cases": [*cases(3), theirs[0]]}))
    run, other = finished(api, agent_id, prompt=ADDRESS.upper()), finished(api, agent_id)
    note = ok(api.post("/knowledge", json={"text": f"Deliver to {ADDRESS} by noon."}))
    sql(stack, f"UPDATE runs SET broken_rules = ARRAY['Write to {ADDRESS}.'] WHERE id = '{other['id']}'")
    change = {"description": "Else.", "problem": ADDRESS.lower(), "change": "A rule.", "effect": "Less."}
    start_directly(stack, "ReviewProposal", {"agent_id": agent_id, **change}, "a-review")
    (proposal,) = eventually(lambda: api.every(f"/agents/{agent_id}/proposals", "proposals"))
    review = f"/agents/{agent_id}/proposals/{proposal['id']}"
    ok(api.post(f"{review}/comments", json={"text": f"Ask {ADDRESS}."}))
    ok(api.post(f"{review}/amend", json={"revision": 1, "effect": ADDRESS}))
    ok(
        api.post(
            f"/agents/{agent_id}/feedback", json={"trace_id": "1" * 32, "good": False, "comment": ADDRESS}
        )
    )
    watched, prompt = traffic.new_agent(api)
    traffic.send(api, traffic.conversation(prompt, question=ADDRESS))
    traffic.send(api, traffic.conversation("Of no agent.", question=ADDRESS))
    deleted = api.new_agent(theirs, description=f"Serves {ADDRESS}.")
    finished(api, deleted, prompt=ADDRESS)
    api.edit(deleted, labels={ADDRESS: ADDRESS}, description="Nobody.")
    ok(api.delete(f"/agents/{deleted}"))
    stuck = model.script(playing(threading.Event()))
    start_directly(stack, "RunAgent", {"agent_id": api.new_agent(model=stuck), "prompt": ADDRESS}, "quillfe")
    eventually(lambda: model.calls[stuck])
    comparison = f"/agents/{agent_id}/comparisons/{proposal['comparison_id']}"
    verdict = ok(api.get(comparison, params={"wait": 60}))["verdict"]

    dry = erase(api, text=ADDRESS, dry_run=True)
    assert dry["found"].keys() >= {"runs", "cases", "traces", "notes", "versions", "workflow_histories"}
    assert holds(dump(stack))
    assert holds(histories(stack)[proposal["workflow_id"]])

    receipt = erase(api, text=ADDRESS)
    assert (receipt["status"], receipt["found"], receipt["remaining"]) == ("completed", dry["found"], {})
    assert not holds(dump(stack))
    assert not [name for name, text in histories(stack).items() if holds(text)]

    after = ok(api.get(f"/agents/{agent_id}/evaluations/{evaluation['id']}"))
    assert [after[each] for each in TOTALS] == [evaluation[each] for each in TOTALS]
    assert [each["status"] for each in api.results(after)] == ["passed", "passed", "failed", "passed"]
    assert ok(api.get(comparison))["verdict"] == verdict
    assert (api.get(route(run)).status_code, api.get(route(other)).status_code) == (404, 200)
    assert not traffic.found(api, watched)
    assert ok(api.get(f"/knowledge/{note['id']}"))["text"] == "Deliver to [erased] by noon."
    assert ok(api.get(suite))["size"] == 3
    assert ok(api.post(f"{suite}/revisions/{old}/restore"))["size"] == 2

    async def reject():
        handle = (await stack.temporal()).get_workflow_handle(proposal["workflow_id"])
        return await handle.execute_update("reject", {"decided_by": api.subject})

    assert asyncio.run(reject())["status"] == "rejected"
    assert ok(api.put(suite, json={"cases": theirs}))["cases"][0]["input"] == theirs[0]["input"]
    assert not api.new_user("operator").every("/events", "events", type="erasure.")
    assert api.every("/events", "events", type="erasure.completed")


def test_a_user_is_erased_with_all_that_was_made_of_their_complaint(stack, api, model):
    def answer(call):
        return "No." if "Be curt." in call.system else call.input

    agent_id = api.new_agent(cases(1), model=model.script(answer))
    home = f"/agents/{agent_id}"
    saved, run, other = (
        finished(api, agent_id, prompt=prompt, user_id=user_id)
        for prompt, user_id in [("My marzipan is late.", "42"), ("Marzipan!", "42"), ("I am 42.", "421")]
    )
    ok(api.post(f"{home}/feedback", json={"run_id": saved["id"], "good": False, "comment": "No marzipan."}))
    ok(api.post(f"{route(saved)}/case"))
    ok(api.post(f"{route(run)}/case", json={"must_contain": ["!"]}))
    evaluation = api.evaluate(agent_id)
    change = {"definition": {"constraints": ["Be curt."]}, "problem": "Slow.", "change": "A.", "effect": "B."}
    change |= {"evidence_run_ids": [saved["id"]], "evidence": {"fixed": [api.results(evaluation)[1]["name"]]}}
    proposal = ok(api.post(f"{home}/proposals", json=change))
    comparison = f"{home}/comparisons/{proposal['comparison_id']}"
    assert ok(api.get(comparison, params={"wait": 60}))["verdict"] == "regressed"
    ok(api.delete(route(saved)))

    shown = erase(api, user_id="42", dry_run=True)["findings"]["places"]
    assert [each["table"] for each in shown].count("cases") == 2
    assert "Marzipan!" in [each["excerpt"] for each in shown]
    assert erase(api, user_id="42")["status"] == "completed"
    assert not [line for line in dump(stack).splitlines() if "marzipan" in line]
    assert not [name for name, text in histories(stack).items() if "marzipan" in text]
    assert api.get(route(run)).status_code == 404
    assert ok(api.get(route(other)))["answer"] == "I am 42."
    assert api.results(evaluation)[-1]["answer"] == "[erased]"
    assert ok(api.get(comparison))["verdict"] == "regressed"
    assert ok(api.get(f"{home}/proposals/{proposal['id']}"))["status"] == "pending"


def test_a_longer_name_is_left_alone_and_a_dry_run_shows_both(stack, api):
    inputs = ["Пишет Кузнецов.", "Пишет Кузнецова.", "Пишет Кузнецкий."]
    suite = [{"input": each, "must_contain": ["."]} for each in inputs]
    # Clipped just where the names part.
    suite[2]["name"] = "Пишет Кузнец…"
    agent_id = api.new_agent(suite)
    hers = finished(api, agent_id, prompt=inputs[1])
    dry = erase(api, text="кузнецов", dry_run=True)
    assert dry["findings"]["longer"].keys() == {"кузнецова"}
    assert inputs[0] in [each["excerpt"] for each in dry["findings"]["places"]]
    assert dry["found"].keys() == {"cases"}
    assert inputs[0] in stack.cli("erasure", "show", dry["id"], "--text").stdout

    receipt = erase(api, text="кузнецов")
    assert (receipt["status"], receipt["longer"]) == ("completed", dry["longer"])
    assert [each["input"] for each in ok(api.get(f"/agents/{agent_id}/evaluation-suite"))["cases"]] == inputs[
        1:
    ]
    assert ok(api.get(route(hers)))["request"] == inputs[1]
    assert ok(api.get(f"/erasures/{dry['id']}"))["findings"] is None


def test_an_erased_case_is_an_error_and_no_model_is_asked_it(api, model):
    name = model.script(lambda call: call.input)
    agent_id = api.new_agent([{"input": "[erased]", "must_contain": ["[erased]"]}], model=name)
    [result] = api.results(api.evaluate(agent_id))
    assert (result["status"], result["error"], model.calls[name]) == ("error", "This case was erased.", [])


def test_a_users_id_that_is_also_an_agents_leaves_the_agents_records_whole(api):
    agent_id = api.new_agent(name="Customer 1042")
    theirs, other = (finished(api, agent_id, prompt=agent_id, user_id=each) for each in (agent_id, "another"))
    assert erase(api, user_id=agent_id, dry_run=True)["found"].keys() <= {"runs", "workflow_histories"}
    assert [api.get(route(each)).status_code for each in (theirs, other)] == [200, 200]


def test_a_cancelled_erasure_removes_nothing_more(stack, api):
    run = finished(api, api.new_agent(), prompt="Gingerbread.")
    os.kill(worker := stack.pid("worker"), signal.SIGSTOP)
    try:
        started = ok(api.post("/erasures", json={"text": "gingerbread"}))
        assert ok(api.post(f"/erasures/{started['id']}/cancel"))["status"] == "cancelled"
    finally:
        os.kill(worker, signal.SIGCONT)
    eventually(lambda: not sql(stack, f"SELECT FROM jobs WHERE record_id = '{started['id']}'"))
    assert ok(api.get(route(run)))["request"] == "Gingerbread."


def test_a_common_text_or_a_name_is_refused(stack, api):
    agent_id = api.new_agent(cases(1001, tags=["widespread"]), name="Parcel helper")
    refused = erase(api, text="widespread")
    assert (refused["error_code"], refused["found"]) == ("too_common", {"cases": 1001})
    assert ok(api.get(f"/agents/{agent_id}/evaluation-suite"))["size"] == 1001
    assert api.post("/erasures", json={"text": agent_id}).status_code == 422
    assert not sql(stack, "SELECT FROM erasures WHERE sought IS NOT NULL")


def test_a_run_goes_with_those_it_delegated_once_it_has_ended(stack, api, model):
    helper, gate = api.new_agent(), threading.Event()
    script = playing(("delegate", {"agent_id": helper, "prompt": "Help."}), gate)
    run = start(api, agent_with(api, model.script(script)))
    (child,) = eventually(lambda: traffic.found(api, helper, status="completed"))
    assert [api.delete(route(each)).status_code for each in (run, child)] == [409, 409]
    gate.set()
    ok(api.get(route(run), params={"wait": 60}))
    assert api.new_user("writer").delete(route(run)).status_code == 403
    ok(api.delete(route(run)))
    assert [api.get(route(each)).status_code for each in (run, child)] == [404, 404]
    assert api.every("/events", "events", type="run.deleted")[0]["data"]["delegated"] == 1
    eventually(lambda: at_once(stack, take_turn) or not sql(stack, "SELECT FROM histories_to_delete"))
    assert not {run["workflow_id"], child["workflow_id"]} & histories(stack).keys()


def test_deleting_a_baseline_does_not_hide_drift(api, model):
    drifted = threading.Event()
    name = model.script(lambda call: "No." if drifted.is_set() else f"{call.input} Sincerely.")
    agent_id = api.new_agent(cases(6), model=name)
    first = api.evaluate(agent_id)
    ok(api.delete(address := f"/agents/{agent_id}/evaluations/{first['id']}"))
    assert [api.get(address + part).status_code for part in ("", "/cases", "/report")] == [404] * 3
    assert not api.every(f"/agents/{agent_id}/evaluations", "runs")
    assert ok(api.get(f"/agents/{agent_id}/evolution"))["versions"][0]["pass_rate"] == 1

    drifted.set()
    again = api.evaluate(agent_id, reuse=True)
    assert again["failed"] == 6
    check = ok(api.get(f"/agents/{agent_id}/comparisons/{again['drift_check_id']}?wait=60"))
    assert (check["verdict"], check["counts"]["drifted"]) == ("incomplete", 6)


def test_only_traffic_expires_until_an_admin_says_otherwise(stack, api):
    agent_id, prompt = traffic.new_agent(api, suite=cases(1))
    traffic.send(api, traffic.conversation(prompt))
    run, evaluation = finished(api, agent_id, vars={"city": "Oslo"}), api.evaluate(agent_id)
    eventually(lambda: not sql(stack, f"SELECT FROM jobs WHERE agent_id = '{agent_id}'"))

    def age(table, column):
        sql(stack, f"UPDATE {table} SET {column} = now() - interval '31 days' WHERE agent_id = '{agent_id}'")

    age("evaluations", "finished_at")
    age("runs", "arrived_at")
    traffic.send(api, traffic.conversation(prompt, question="Recent."))
    # Also the recent one's, as if its sender's clock were slow.
    age("runs", "created_at")
    listed = f"/agents/{agent_id}/evaluations"

    at_once(stack, sweep)
    assert [each["request"] for each in traffic.found(api, agent_id)] == ["Recent.", run["request"]]
    assert [each["id"] for each in api.every(listed, "runs")] == [evaluation["id"]]

    kept = json.loads(stack.cli("retention", "--runs", 30, "--evaluations", 7).stdout)
    assert kept == {"traffic_days": 30, "run_days": 30, "evaluation_days": 7}
    [event] = api.every("/events", "events", type="retention.")
    assert event["data"]["before"] == {"run_days": None, "evaluation_days": None}
    at_once(stack, sweep)
    assert [each["request"] for each in traffic.found(api, agent_id)] == ["Recent."]
    assert not api.every(listed, "runs")
