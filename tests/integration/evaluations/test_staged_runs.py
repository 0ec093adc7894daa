"""Trajectory cases with a user and mocks, and runs saved as cases that replay their tool results."""

import json

from domain.base import new_id
from tests import runs
from tests.runs import agent_with, playing, register
from tests.scripted_model import refusal, tool_calls
from tests.shop import FUNCTIONS, REFUND, clerk
from tests.stack import ok
from tests.tool_servers import MCP_COMMAND

READ = ("read_file", {"path": "a.txt"})
HISTORY = [
    {"role": "user", "content": "Write."},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [
            {"id": "1", "type": "function", "function": {"name": "write_file", "arguments": "{}"}}
        ],
    },
    {"role": "tool", "content": "Written.", "tool_call_id": "1"},
    {"role": "user", "content": "Thanks."},
]


def test_a_trajectory_has_a_user_and_mocks_and_the_judge_sees_its_calls(api, model):
    lines = {"Which order?": "It is order 17.", "You paid 49. Shall I refund it?": "Yes, please."}

    def user_and_judge(call):
        if "Rubric" in call.system:
            return json.dumps({"verdict": "pass" if '"result": "done"' in call.input else "fail"})
        line = lines.get(call.input, "")
        return json.dumps({"message": line, "goal": "open" if line else "met"})

    scripted = REFUND | {"kind": "trajectory", "checks": [{"type": "judge", "value": "It is refunded."}]}
    played = scripted | {"name": "played", "user": {"goal": "A refund of order 17."}}
    # Five model calls in all, and at most two for one message of the user.
    agent = api.new_agent([scripted, played], model=model.script(clerk), functions=FUNCTIONS, max_turns=2)
    first, second = api.results(api.evaluate(agent, judge={"model": model.script(user_and_judge)}))
    assert (first["status"], second["status"], second["answer"]) == ("passed", "passed", "It is refunded.")
    assert first["conversation"] == second["conversation"]
    assert second["usage"]["calls"] == first["usage"]["calls"] + 3

    saved = ok(api.post(f"/agents/{agent}/runs/{second['run_id']}/case"), 201)
    assert (saved["kind"], saved["user"]["turns"]) == ("answer", REFUND["user"]["turns"])


async def test_mocks_answer_in_turn_beside_real_tools_and_cost_no_activity(stack, api, model):
    fetch, other = (("fetch_url", {"url": f"https://shop.example/{path}"}) for path in "ab")
    case = {
        "kind": "trajectory",
        "input": "Go.",
        "files": {"a.txt": "real"},
        "mocks": [{"tool": "fetch_url", "arguments": fetch[1], "result": text} for text in ("one", "two")],
        "calls": {"expect": [{"tool": "read_file"}]},
    }
    agent = agent_with(api, model.script(playing([fetch, READ], [("absent", {}), fetch, other])))
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": [case]}))
    [result] = api.results(api.evaluate(agent))
    told = [step["content"] for step in result["conversation"] if step["status"] == "ok"]
    assert (result["status"], told, result["unmocked"]) == ("passed", ["one", "real", "two"], ["fetch_url"])

    run = ok(api.get(f"/agents/{agent}/runs/{result['run_id']}"))
    handle = (await stack.temporal()).get_workflow_handle(run["workflow_id"])
    events = (await handle.fetch_history()).events
    names = [event.activity_task_scheduled_event_attributes.activity_type.name for event in events]
    assert list(filter(None, names)) == ["take_turn"] * 2 + ["call_tool"] * 3 + ["take_turn"]


def test_a_retry_repeats_no_turn_and_no_edit(api, model):
    play = playing(("edit_file", {"path": "a.txt", "old": "a", "new": "ab"}), READ)
    name = model.script(lambda call: refusal(500) if len(model.calls[name]) == 2 else play(call))
    case = {"kind": "trajectory", "input": "Go.", "files": {"a.txt": "a"}, "trajectory": {"max_turns": 3}}
    [result] = api.results(api.evaluate(api.new_agent([case], model=name)))
    told = [step["content"] for step in result["conversation"] if step["role"] == "tool"]
    assert (result["status"], told, len(model.calls[name])) == ("passed", ["Edited a.txt.", "ab"], 4)


def test_calls_in_an_input_are_history(api, model):
    case = {"kind": "trajectory", "input": HISTORY, "trajectory": {"tools_not_used": ["write_file"]}}
    agent = api.new_agent([case | {"calls": {"never": ["write_file"]}}])
    [result] = api.results(api.evaluate(agent))
    assert (result["status"], result["conversation"]) == ("passed", [])

    run = runs.finished(api, agent, prompt=None, messages=HISTORY)
    preview = ok(api.post(f"{runs.route(run)}/case/preview"))
    assert (preview["case"]["input"], preview["case"]["trajectory"]["tools_used"]) == (HISTORY, [])
    assert "a refusal would pass" in preview["gaps"][0]


def test_a_saved_run_replays_its_mcp_calls_and_fails_an_agent_that_makes_none(stack, api, model):
    def adder(call):
        if "Refuse." in call.system:
            return "I cannot access orders."
        return tool_calls((f"{server}__add", {"amount": 49})) if call.input == "Go." else f"Now {call.input}."

    server = ok(api.post("/mcp-servers", json={"name": new_id(), "command": MCP_COMMAND, "needs": []}))[
        "name"
    ]
    agent = api.new_agent(model=model.script(adder), mcp_servers=[server])
    run = runs.finished(api, agent)
    assert ok(api.post(f"{runs.route(run)}/case/preview"))["gaps"] == []
    ok(api.post(f"{runs.route(run)}/case", json={"expect_tools": ["misspelt"]}), 422)

    saving = stack.cli("agent", "run-save", agent, run["id"])
    assert (json.loads(saving.stdout)["kind"], f"Expects {server}__add" in saving.stderr) == ("answer", True)
    [result] = api.results(api.evaluate(agent))
    assert (result["status"], result["answer"]) == ("passed", run["answer"])
    api.edit(agent, definition={"constraints": ["Refuse."]})
    assert api.evaluate(agent, confirm=False)["failed"] == 1


def test_files_that_do_not_fit_are_left_out_only_when_that_was_seen(stack, api, model, tmp_path):
    for number in range(18):
        (tmp_path / str(number)).write_text("x" * (30_000 + number))
    agent = api.new_agent(model=model.script(playing([("read_file", {"path": str(n)}) for n in range(18)])))
    run = runs.finished(api, agent, workspace=register(api, tmp_path))
    [gap] = json.loads(stack.cli("agent", "run-save", agent, run["id"], "--dry-run").stdout)["gaps"]
    assert gap.endswith("in all: 17.")
    ok(api.post(f"{runs.route(run)}/case"), 422)
    assert len(ok(api.post(f"{runs.route(run)}/case", json={"fit_files": True}), 201)["files"]) == 17
