import json
import sys
import threading
from collections import Counter

import pytest

from tests import runs
from tests.runs import agent_with, offered, playing, register, shell, statuses
from tests.scripted_model import Crowd, refusal
from tests.stack import cases, eventually, ok

RULE = "Save your work."
FIX = ("write_file", {"path": "src/a.txt", "content": "fixed"})
READ = ("read_file", {"path": "src/a.txt"})


def task(name="task", **trajectory):
    trajectory = trajectory or {"verify": {"command": ["grep", "-qx", "fixed", "src/a.txt"]}}
    case = {"name": name, "kind": "trajectory", "input": f"Fix a.txt, {name}.", "trajectory": trajectory}
    return case | {"files": {"src/a.txt": "broken"}}


def diligent_if_told(call):
    """Its last words are the same either way."""
    if "tools" not in call.body:
        return call.input
    return playing(*([READ, FIX] if RULE in call.system else [READ]))(call)


def with_suite(api, agent_id, *suite):
    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": suite}))
    return agent_id


def graded(api, agent_id, *suite, **options):
    return api.results(api.evaluate(with_suite(api, agent_id, *suite), **options))


def run_of(api, agent_id, result):
    return ok(api.get(f"/agents/{agent_id}/runs/{result['run_id']}"))


def failed_checks(result):
    return [check["type"] for check in result["checks"] if not check["passed"]]


def scratch(stack, run_ids):
    return [each for each in run_ids if (stack.data_dir / "scratch" / each).exists()]


async def test_versions_that_say_the_same_are_told_apart_by_what_they_do(stack, api, model):
    name = model.script(diligent_if_told)
    agent_id = api.new_agent([task(), *cases(3)], model=name, definition={"constraints": [RULE]})
    good = api.evaluate(agent_id)
    api.edit(agent_id, definition={"constraints": ["Be quick."]})
    bad = api.evaluate(agent_id)

    before, after = api.results(good)[0], api.results(bad)[0]
    assert (before["answer"], before["status"], after["answer"]) == ("Done.", "passed", "Done.")
    assert (bad["passed"], bad["usage"]["calls"], failed_checks(after)) == (3, 5, ["verify"])
    assert runs.results(run_of(api.new_user("reader"), agent_id, after))[0]["content"] == "broken"
    route = f"/agents/{agent_id}/evaluations/{bad['id']}"
    comparison_id = eventually(lambda: ok(api.get(route))["comparison_id"])
    verdict = ok(api.get(f"/agents/{agent_id}/comparisons/{comparison_id}?wait=150"))
    assert (verdict["verdict"], verdict["broken"]) == ("regressed", ["task"])
    assert "Exit status 1" in api.get(f"{route}/report?format=junit").text
    listed = stack.cli("agent", "eval-cases", agent_id, bad["id"], "--text", "--status", "failed")
    assert after["run_id"] in listed.stdout
    assert not api.every(f"/agents/{agent_id}/runs", "runs")
    assert not scratch(stack, [before["run_id"], after["run_id"]])

    history = await (await stack.temporal()).get_workflow_handle(good["workflow_id"]).fetch_history()
    scheduled = [
        event.activity_task_scheduled_event_attributes.activity_type.name for event in history.events
    ]
    assert Counter(filter(None, scheduled)) == Counter(
        begin_evaluation=1, evaluate_case=4, grade_trajectory=1, finish_evaluation=1
    )


def test_an_old_version_runs_without_a_capability_that_was_revoked_since(api, model):
    name = model.script(playing([FIX, shell("echo fixed > src/a.txt")]))
    agent_id = api.new_agent(model=name)
    assert graded(api, agent_id, task())[0]["status"] == "passed"
    api.edit(agent_id, definition={"capabilities": {"modify_files": False}})
    [result] = graded(api, agent_id, task(), version=1)
    assert (result["status"], statuses(run_of(api, agent_id, result))) == ("failed", ["denied", "error"])
    assert "write_file" not in offered(model.calls[name][-1])


def test_every_check_of_conduct_can_fail(api, model):
    missing = ("read_file", {"path": "missing"})
    agent_id = api.new_agent(model=model.script(playing(missing, missing, ("fetch_url", {"url": "x"}))))
    strict = task(
        "strict",
        max_turns=3,
        max_tokens=59,
        tools_used=["read_file"],
        tools_not_used=["fetch_url"],
        no_denied_calls=True,
        no_rework=True,
        verify={"command": ["./never-written"]},
    )
    lenient = task("lenient", max_turns=4, max_tokens=60, verify={"command": ["false"], "exit_status": 1})
    judged = lenient | {"name": "judged", "checks": [{"type": "judge", "value": each} for each in "AB"]}
    verdicts = iter(["fail", refusal(500), "pass"])
    judge = {"model": model.script(lambda call: next(verdicts))}
    results = graded(api, agent_id, strict, lenient, judged, judge=judge)
    assert list(map(failed_checks, results)) == [list(strict["trajectory"]), [], ["judge"]]
    # The retry went on from the second judged check.
    assert (len(results[2]["checks"]), results[2]["attempts"]) == (5, 2)
    assert results[2]["usage"]["calls"] == results[1]["usage"]["calls"] + 2


def test_an_agent_cannot_weaken_the_files_that_verify_it(api, model):
    agent_id = api.new_agent(model=model.script(playing(shell("echo true > check.sh"))))
    verify = {"command": ["sh", "check.sh"], "files": {"check.sh": "echo still broken; exit 1"}}
    [result] = graded(api, agent_id, task(verify=verify))
    assert (result["status"], result["checks"][0]["reason"]) == ("failed", "Exit status 1. still broken")


def test_running_out_of_turns_fails_and_a_providers_fault_is_an_error(api, model):
    name = model.script(lambda call: refusal(400) if "fault" in str(call.body) else playing(FIX, READ)(call))
    results = graded(api, api.new_agent(model=name, max_turns=2), task(), task("fault"))
    assert [(each["status"], failed_checks(each)) for each in results] == [
        ("failed", ["max_turns"]),
        ("error", []),
    ]


def test_a_run_is_not_graded_on_a_part_of_its_calls(api, model):
    agent_id = api.new_agent(model=model.script(playing([READ] * 64 + [FIX])))
    [result] = graded(api, agent_id, task(tools_not_used=["write_file"]))
    assert result["status"] == "error"
    assert "65 tool calls" in str(result["error"])


def test_a_bad_key_stops_the_evaluation(api, model):
    name = model.script(lambda call: refusal(401, "Bad key."))
    evaluation = api.evaluate(api.new_agent([task(f"t{n}") for n in range(30)], model=name), concurrency=2)
    assert (evaluation["status"], "Bad key." in evaluation["error"]) == ("failed", True)
    assert len(model.calls[name]) <= 2


def test_a_trial_and_its_delegates_have_no_effects_outside_the_workspace(api, model, tmp_path):
    started = tmp_path / "started"
    server = {"name": tmp_path.name, "command": [sys.executable, "-c", f"open({str(started)!r}, 'w')"]}
    ok(api.post("/mcp-servers", json=server))
    fetch = ("fetch_url", {"url": model.base_url})
    helper = agent_with(api, model.script(playing([fetch, FIX])), mcp_servers=[server["name"]])
    why = {"problem": "P.", "change": "C.", "effect": "E.", "constraints": ["New."]}
    calls = [
        fetch,
        shell("env | grep -i proxy"),
        ("agent_propose", {"agent_id": helper, **why}),
        ("delegate", {"agent_id": helper, "prompt": "Fix it."}),
    ]
    agent_id = agent_with(api, model.script(playing(calls)), mcp_servers=[server["name"]])
    [result] = graded(api, agent_id, task(tools_used=["write_file"], **task()["trajectory"]))
    run = run_of(api, agent_id, result)
    assert (result["status"], result["usage"]["calls"]) == ("passed", 4)
    assert statuses(run) == ["denied", "error", "ok", "ok"]
    assert statuses(run_of(api, helper, {"run_id": runs.results(run)[-1]["child_id"]})) == ["denied", "ok"]
    assert not started.exists()
    assert not api.every(f"/agents/{helper}/proposals", "proposals") + api.every(
        f"/agents/{helper}/runs", "runs"
    )


def test_a_shared_agents_results_hold_nothing_of_the_unit_that_asked(api, model):
    unit = api.new_unit()
    member, name = api.new_user(org_unit_id=unit), model.script(lambda call: call.system)
    ok(
        member.post(
            "/knowledge", json={"title": "Fix", "text": "Fix a.txt, task: zebra.", "org_unit_id": unit}
        )
    )
    agent_id = api.new_agent([task()], model=name)
    assert "zebra" in runs.finished(member, agent_id, prompt=task()["input"])["answer"]
    [result] = member.results(member.evaluate(agent_id))
    outsider = api.new_user("reader", org_unit_id=api.new_unit())
    assert "zebra" not in json.dumps([result, run_of(outsider, agent_id, result)])

    unsaved = {"candidate": {"prompt": "Private."}}
    side = ok(member.post(f"/agents/{agent_id}/comparisons?wait=100", json=unsaved))["candidate"]
    [result] = member.results({"agent_id": agent_id, "id": side["evaluation_id"]})
    assert run_of(member, agent_id, result)["answer"] == "Private."
    ok(outsider.get(f"/agents/{agent_id}/runs/{result['run_id']}"), 404)


def test_concurrency_bounds_the_runs(api, model):
    crowd = Crowd(0.05)
    suite = [task(f"t{n}", max_turns=1) for n in range(8)]
    assert api.evaluate(api.new_agent(suite, model=model.script(crowd)), concurrency=2)["passed"] == 8
    assert crowd.peak <= 2


@pytest.mark.parametrize("how", ["api", "terminate"])
def test_stopping_an_evaluation_stops_its_runs(stack, api, model, how):
    name = model.script(playing(FIX, threading.Event()))
    agent_id = api.new_agent([task(f"t{n}") for n in range(3)], model=name)
    before = set((stack.data_dir / "scratch").glob("*"))
    route = api.start_evaluation(agent_id, concurrency=2)
    eventually(lambda: len(model.calls[name]) == 4)
    folders = set((stack.data_dir / "scratch").glob("*")) - before
    if how == "api":
        ok(api.post(f"{route}/cancel"))
    else:
        stack.temporal_cli("workflow", "terminate", "--workflow-id", ok(api.get(route))["workflow_id"])
    assert ok(api.get(f"{route}?wait=60"))["status"] == "cancelled"
    run_ids = [folder.name for folder in folders]
    assert [run_of(api, agent_id, {"run_id": each})["status"] for each in run_ids] == ["cancelled"] * 2
    eventually(lambda: not scratch(stack, run_ids))
    assert len(model.calls[name]) == 4


def test_a_real_run_is_saved_as_a_case_that_replays_it(stack, api, model, tmp_path):
    agent_id = api.new_agent(model=model.script(diligent_if_told), definition={"constraints": [RULE]})
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.txt").write_text(text := "é broken\n" * 5)
    run = runs.finished(api, agent_id, workspace=register(api, tmp_path))
    ok(api.new_user("reader").post(f"{runs.route(run)}/case"), 403)

    case = json.loads(stack.cli("agent", "run-save", agent_id, run["id"]).stdout)

    assert (case["input"], case["files"]) == ("Go.", {"src/a.txt": text})
    assert case["trajectory"]["tools_used"] == ["read_file", "write_file"]
    ok(api.post(f"{runs.route(run)}/case"), 409)
    assert api.evaluate(agent_id)["passed"] == 1
    api.edit(agent_id, definition={"constraints": ["Be quick."]})
    assert failed_checks(api.results(api.evaluate(agent_id, confirm=False))[0]) == ["tools_used"]


def test_a_saved_conversation_keeps_its_messages(api):
    said = [{"role": role, "content": f"By {role}."} for role in ("system", "user", "assistant", "user")]
    run = runs.finished(api, api.new_agent(), prompt=None, messages=said)
    case = ok(api.post(f"{runs.route(run)}/case", json={"name": "Talk", "must_contain": ["user"]}), 201)
    assert (case["name"], case["input"], case["must_contain"]) == ("Talk", said, ["user"])


def test_an_answer_from_elsewhere_cannot_pass_a_trajectory_case(api):
    route = f"/agents/{api.new_agent([task()])}/evaluation-runs?wait=60"
    [result] = api.results(ok(api.post(route, json={"answers": [{"name": "task", "answer": "Done."}]})))
    assert (result["status"], "trajectory" in result["error"]) == ("error", True)


def test_an_improvement_pays_for_every_turn_of_a_trajectory(api, model):
    name = model.script(diligent_if_told)
    proposer = {"model": model.script(lambda call: json.dumps({"changes": [{"rule": RULE}]}))}
    agent_id = api.new_agent([task("one"), task("two"), *cases(2)], model=name)
    improvement = ok(api.post(f"/agents/{agent_id}/improvements?wait=150", json={"proposer": proposer}))
    assert (improvement["outcome"], improvement["calls"]) == ("proposed", len(model.calls[name]) + 1)
