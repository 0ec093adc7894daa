import asyncio
import json
import threading

import psutil
import pytest

from domain.agents.variants import unsaved_variant
from domain.base import new_id
from domain.runs.runs import NewRun
from services.access import users
from services.agents import agents
from services.runs import runs
from services.runtime.backend import Backend
from services.runtime.temporal import dispatch
from tests.runs import (
    agent_with,
    ended,
    finished,
    offered,
    playing,
    register,
    results,
    route,
    shell,
    start,
    statuses,
    turn_of,
)
from tests.scripted_model import completion, refusal, tool_calls
from tests.stack import eventually, ok, usage

WHY = {"problem": "Tests were missed.", "change": "Check them.", "effect": "None are missed."}


def events(api, agent_id, kind):
    return api.every("/events", "events", agent_id=agent_id, type=kind)[::-1]


def test_an_agent_is_drafted_run_changed_and_improved_by_its_own_proposal(stack, api, model, tmp_path):
    def cli(*arguments):
        done = stack.cli(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def review(call):
        turns = [("read_file", {"path": "change.diff"})]
        if "Tests were read." in call.system:
            turns.append(
                ("agent_propose", {"agent_id": agent, "constraints": ["Name each missing test."], **WHY})
            )
        return playing(*turns, answer=f"Reviewed: {call.input}")(call)

    draft = {"name": "Code reviewer", "description": "Reviews code.", "capabilities": {"modify_files": False}}
    drafter = model.script(lambda call: json.dumps(draft | {"completion": ["Every file was read."]}))
    agent = cli("agent", "draft", "Review code", "--model", drafter, "--save")["id"]
    api.edit(agent, model=model.script(review))
    (tmp_path / "change.diff").write_text("+ return 42")
    workspace = cli("workspace", "add", new_id(), tmp_path)["name"]
    note = cli("knowledge", "add", "Zebrafish reviews often miss tests.")["id"]

    first = cli("agent", "run", agent, "Review the zebrafish change.", "--workspace", workspace)
    assert (first["status"], first["turns"], first["answer"]) == ("completed", 2, "Reviewed: + return 42")
    assert first["usage"] == usage(calls=2)
    api.edit(agent, definition={"completion": ["Tests were read."]})
    second = cli("agent", "run", agent, "Review the zebrafish change.", "--workspace", workspace)
    assert [event["data"]["agent_version"] for event in events(api, agent, "run.started")] == [1, 2]
    steps = ok(api.get(f"/agents/{agent}/evolution"))["versions"]
    assert [(each["version"], each["runs"]["completed"], each["runs"]["mean_turns"]) for each in steps] == [
        (2, 1, 3),
        (1, 1, 2),
    ]

    [proposal] = api.every(f"/agents/{agent}/proposals", "proposals")
    assert (proposal["author"], proposal["status"]) == (f"agent:{agent}", "pending")
    assert proposal["run_id"] == proposal["evidence"]["run"]["id"] == second["id"]
    assert note in proposal["evidence"]["knowledge"]
    assert cli("proposal", "apply", agent, proposal["id"])["agent"]["definition_version"] == 3
    assert "Name each missing test." in finished(api, agent)["transcript"][0]["content"]
    assert [run["agent_version"] for run in cli("agent", "runs", agent)["runs"]] == [3, 2, 1]
    text = stack.cli("agent", "run-show", agent, first["id"], "--text").stdout
    assert "[read_file: ok]\n  + return 42" in text


def test_mistakes_go_back_to_the_model_and_the_run_goes_on(api, model):
    hidden = api.new_agent(org_unit_id=api.new_unit())
    mistakes = {
        "Invalid JSON": ("read_file", '{"path": '),
        "path: Field required": ("read_file", {}),
        "no tool “launch”": ("launch", {}),
        "No such file": ("read_file", {"path": "absent"}),
        "outside the workspace": ("write_file", {"path": "../x", "content": ""}),
        "did not start": ("run_command", {"command": ["absent"]}),
        "does not exist": ("delegate", {"agent_id": api.new_agent(model="absent"), "prompt": "Go."}),
        "There is no agent": ("delegate", {"agent_id": hidden, "prompt": "Go."}),
        "cannot be empty": ("delegate", {"agent_id": api.new_agent(), "prompt": " "}),
        "no agent “": ("agent_propose", {"agent_id": hidden, "constraints": ["New."], **WHY}),
        "capabilities: this field": ("agent_propose", {"agent_id": "a", "capabilities": {}, **WHY}),
    }
    name = model.script(playing([*mistakes.values(), shell(r"printf 'a\0\377'")]))
    run = finished(api, agent_with(api, name))
    *errors, binary = [
        message["content"] for message in model.calls[name][1].body["messages"] if message["role"] == "tool"
    ]
    assert (run["status"], binary) == ("completed", "Exit status 0.\na\ufffd\ufffd")
    for cause, error in zip(mistakes, errors, strict=True):
        assert error.startswith("Error: ")
        assert cause in error


def test_each_way_of_ending_is_recorded(api, model):
    def run_with(answer):
        run = finished(api, api.new_agent(model=model.script(answer), max_turns=3))
        assert [event["type"] for event in events(api, run["agent_id"], "run.")] == [
            "run.started",
            f"run.{run['status']}",
        ]
        return run["status"], run["turns"]

    flaky = iter([refusal(500), refusal(429), "Done."])
    assert run_with(lambda call: next(flaky)) == ("completed", 1)
    assert run_with(lambda call: tool_calls(("list_files", {}))) == ("turn_limit", 3)
    assert run_with(lambda call: refusal(401)) == ("failed", 0)
    assert run_with(lambda call: completion("It is", "length")) == ("failed", 1)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({}, "either prompt or messages"),
        ({"prompt": "Go.", "messages": [{"role": "user", "content": "Go."}]}, "either prompt or messages"),
        ({"prompt": "Go."}, "needs a value for “who”"),
        ({"prompt": "Go.", "version": 9}, "version"),
        ({"prompt": "Go.", "workspace": "absent"}, "no workspace"),
        ({"prompt": "x" * 300_000}, "256 KiB"),
    ],
)
def test_a_bad_request_starts_nothing(api, request_, cause):
    agent = api.new_agent(system_prompt="Help {{who}}.", variables=["who"])
    assert cause in ok(api.post(f"/agents/{agent}/runs", json=request_), 422)["error"]
    assert not api.every(f"/agents/{agent}/runs", "runs")


async def test_a_backend_starts_a_run_by_name(stack, api):
    agent, temporal = api.new_agent(system_prompt="Help {{who}}.", variables=["who"]), await stack.temporal()
    request = {"agent_id": agent, "messages": [{"role": "user", "content": "Hello."}], "vars": {"who": "Ann"}}
    run = await temporal.execute_workflow("RunAgent", request, id=new_id(), task_queue="evaluable")
    assert (run["status"], run["answer"]) == ("completed", "Hello.")
    assert ended(api, run)["transcript"][0]["content"] == "Help Ann."


def test_a_transcript_is_followed_live(api, model):
    gate = threading.Event()
    run = start(api, agent_with(api, model.script(playing(("list_files", {}), gate))))
    seen = []
    while run["status"] == "running":
        run = ok(api.get(f"{route(run)}/transcript", params={"start": len(seen), "wait": 60}))
        seen += run["transcript"]
        if seen[-1]["role"] == "tool":
            gate.set()
    assert seen == ended(api, run)["transcript"]


def test_a_run_belongs_to_its_starters_unit(api, model, tmp_path):
    units = [api.new_unit(), api.new_unit()]
    ours, theirs = (api.new_user(org_unit_id=unit) for unit in units)
    agent, workspace = api.new_agent(), register(api, tmp_path, org_unit_id=units[0])
    for run in (finished(ours, agent), finished(api, agent, workspace=workspace)):
        assert run["org_unit_id"] == units[0]
        for response in (
            theirs.get(route(run)),
            theirs.get(f"{route(run)}/transcript"),
            theirs.post(f"{route(run)}/cancel"),
        ):
            ok(response, 404)
    for user, count in ((ours, 2), (theirs, 0)):
        assert (
            len(user.every(f"/agents/{agent}/runs", "runs"))
            == len(events(user, agent, "run.started"))
            == count
        )
        assert ok(user.get(f"/agents/{agent}/evolution"))["versions"][0]["runs"]["total"] == count
    ok(theirs.post(f"/agents/{agent}/runs", json={"prompt": "Go.", "workspace": workspace}), 422)
    ok(api.new_user("reader").post(f"/agents/{agent}/runs", json={"prompt": "Go."}), 403)


def test_delegation_goes_two_deep_and_shares_the_folder(api, model):
    name = model.script(
        lambda call: playing(
            [shell("echo x >> log; cat log"), ("delegate", {"agent_id": agent, "prompt": "Go."})]
        )(call)
    )
    agent = agent_with(api, name)
    finished(api, agent)
    chain = [ended(api, run) for run in api.every(f"/agents/{agent}/runs", "runs")]
    assert [statuses(run) for run in chain] == [["ok", "denied"], ["ok", "ok"], ["ok", "ok"]]
    assert [run["parent_id"] for run in chain] == [chain[1]["id"], chain[2]["id"], None]
    assert results(chain[0])[0]["content"].count("x\n") == 3


def test_eight_children_work_at_once(api, model):
    working, peak = set(), []

    async def work(call):
        working.add(call.input)
        peak.append(len(working))
        while max(peak) < 8:
            await asyncio.sleep(0.01)
        working.remove(call.input)
        return call.input

    child = api.new_agent(model=model.script(work))
    tasks = [("delegate", {"agent_id": child, "prompt": str(number)}) for number in range(12)]
    run = finished(api, agent_with(api, model.script(playing(tasks))))
    assert ([result["content"] for result in results(run)], max(peak)) == ([*map(str, range(12))], 8)


@pytest.mark.parametrize("how", ["api", "cancel", "terminate"])
async def test_a_stopped_run_is_finalised_with_its_child_and_its_command(stack, api, model, how):
    mark = f"600.{int(new_id(), 16)}"
    child = agent_with(api, model.script(playing(("run_command", {"command": ["sleep", mark]}))))
    parent = agent_with(api, model.script(playing(("delegate", {"agent_id": child, "prompt": "Go."}))))

    def sleeping():
        return any(each.info["cmdline"] == ["sleep", mark] for each in psutil.process_iter(["cmdline"]))

    run = start(api, parent)
    eventually(sleeping)
    if how == "api":
        assert ok(api.post(f"{route(run)}/cancel"))["status"] == "cancelled"
    else:
        await getattr((await stack.temporal()).get_workflow_handle(run["workflow_id"]), how)()
    # The journal is written by whoever finalises, so nobody has read the run when it shows there.
    eventually(lambda: events(api, parent, "run.cancelled") and events(api, child, "run.cancelled"))
    eventually(lambda: not sleeping())
    ok(api.post(f"{route(run)}/cancel"), 409)
    finished(api, api.new_agent())
    eventually(lambda: not (stack.data_dir / "scratch" / run["id"]).exists())


async def test_a_hundred_turns_of_large_output_stay_out_of_history(stack, api, model, tmp_path):
    (tmp_path / "large").write_text("private " * 10_000)

    def read_on(call):
        turn = turn_of(call)
        call.body = {}  # The scripted model would keep 160 MB of requests.
        return tool_calls(("read_file", {"path": "large"})) if turn < 99 else "Done."

    run = finished(
        api, api.new_agent(model=model.script(read_on), max_turns=100), workspace=register(api, tmp_path)
    )
    assert (run["status"], run["turns"]) == ("completed", 100)
    assert sum(len(result["content"]) for result in results(run)) > 3_000_000
    history = await (await stack.temporal()).get_workflow_handle(run["workflow_id"]).fetch_history()
    written = b"".join(event.SerializeToString() for event in history.events)
    assert len(written) < 500_000
    assert b"private" not in written


async def test_a_run_of_very_many_calls_continues_in_a_new_history(stack, api, model):
    name = model.script(playing(*[[("absent", {})] * 70] * 12))
    run = finished(api, api.new_agent(model=name, max_turns=13))
    assert (run["status"], run["turns"], len(results(run))) == ("completed", 13, 12 * 64)
    history = await (await stack.temporal()).get_workflow_handle(run["workflow_id"]).fetch_history()
    assert history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id


async def test_a_trial_runs_an_unsaved_variant_and_leaves_no_trace(stack, api, model):
    agent_id = api.new_agent()
    name = model.script(
        playing(
            [
                ("read_file", {"path": "src/a"}),
                ("agent_propose", {"agent_id": agent_id, "constraints": ["New."], **WHY}),
            ]
        )
    )
    addresses = stack.client["database_url"], stack.client["temporal_address"]
    async with Backend.connect(*addresses) as backend:
        async with backend.transaction() as tx:
            admin = await users.actor_named(tx, "admin")
            variant = unsaved_variant(
                agent_id, (await agents.find(tx, admin, agent_id)).edited({"model": name})
            )
            trial = await runs.create_trial(tx, admin, variant, NewRun(prompt="Go."), {"src/a": "given"})
        await dispatch(backend.temporal, "evaluable", runs.lifecycle.entry(trial))
    run = ended(api, dict(trial))
    assert (statuses(run), results(run)[0]["content"]) == (["ok", "ok"], "given")
    assert not api.every(f"/agents/{agent_id}/runs", "runs") + api.every(
        f"/agents/{agent_id}/proposals", "proposals"
    )
    assert not events(api, agent_id, "run.")


def test_a_protected_agent_runs_its_release_less_what_is_off_today(api, model):
    name = model.script(playing([shell("true"), ("list_files", {})]))
    agent = agent_with(api, name, prompt_override="Released.")
    api.edit(agent, protected=True)
    api.edit(
        agent,
        model="absent",
        definition={"prompt_override": "Saved.", "capabilities": {"run_commands": False}},
    )
    run = finished(api, agent)
    assert (run["agent_version"], statuses(run)) == (1, ["denied", "ok"])
    assert model.calls[name][0].system.startswith("Released.")


def test_a_scratch_folder_goes_even_if_it_was_left_locked(stack, api, model):
    script = "mkdir -p locked/inner; chmod 0 locked; mkdir -p $(printf 'a/%.0s' $(seq 1500))"
    run = finished(api, agent_with(api, model.script(playing(shell(script)))))
    assert statuses(run) == ["ok"]
    eventually(lambda: not (stack.data_dir / "scratch" / run["id"]).exists())


def test_a_model_without_tools_answers_unless_it_has_things_to_work_on(api, model, tmp_path):
    name = model.script(
        lambda call: refusal(400, "small does not support tools") if offered(call) else "Paris."
    )
    agent = api.new_agent(model=name)
    run = finished(api, agent)
    assert (run["answer"], [entry["role"] for entry in run["transcript"][-2:]]) == (
        "Paris.",
        ["notice", "assistant"],
    )
    assert "does not support tools" in finished(api, agent, workspace=register(api, tmp_path))["error"]
