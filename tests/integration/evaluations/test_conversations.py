"""Cases with several turns, mocked tools and expected calls."""

import json

import pytest

from domain.base import new_id
from tests.scripted_model import completion, refusal, tool_calls
from tests.shop import FUNCTIONS, MISTAKES, REFUND, clerk
from tests.stack import cases, ok
from tests.tool_servers import MCP_COMMAND
from tests.verdicts import compare, rules


def shop(api, name, *suite, **fields):
    return api.new_agent(list(suite) or [REFUND], model=name, functions=FUNCTIONS, **fields)


def faults(result):
    return [(check["type"], check["reason"]) for check in result["checks"] if not check["passed"]]


def test_the_right_refund_passes_and_is_reused(api, model):
    agent = shop(api, name := model.script(clerk))
    [result] = api.results(api.evaluate(agent))
    assert (result["status"], result["answer"], result["usage"]["calls"]) == ("passed", "It is refunded.", 5)
    roles = " ".join(step["role"] for step in result["conversation"])
    assert roles == "assistant user assistant tool assistant user assistant tool"
    assert [each["function"] for each in model.calls[name][0].body["tools"]] == FUNCTIONS
    assert ok(api.get(f"/agents/{agent}/prompt"))["functions"] == FUNCTIONS

    [again] = api.results(api.evaluate(agent, reuse=True))
    assert (again["conversation"], len(model.calls[name])) == (result["conversation"], 5)
    ok(
        api.put(
            f"/agents/{agent}/evaluation-suite", json={"cases": [REFUND | {"mocks": REFUND["mocks"][:1]}]}
        )
    )
    [unmocked] = api.results(api.evaluate(agent, reuse=True, confirm=False))
    assert (unmocked["unmocked"], faults(unmocked)) == (
        ["refund_order"],
        [("expect", "the call was answered by an error"), MISTAKES["Refund twice."]],
    )


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_mistake_with_a_tool_fails_the_gate(api, model, rule):
    agent = shop(api, model.script(clerk))
    found = compare(api, agent, candidate={"agent": rules(rule)})
    assert (found["verdict"], found["broken"]) == ("regressed", ["refund"])
    [result] = api.results({"agent_id": agent, "id": found["candidate"]["evaluation_id"]})
    assert faults(result)[0] == MISTAKES[rule]


def test_a_retry_goes_on_from_the_last_turn(api, model):
    asked = set()

    def flaky(call):
        is_new = len(call.body["messages"]) not in asked
        asked.add(len(call.body["messages"]))
        return refusal(500) if is_new else clerk(call)

    name = model.script(flaky)
    assert (api.evaluate(shop(api, name))["passed"], len(model.calls[name])) == (1, 2 * 5)


def test_an_agent_that_never_answers_runs_out_of_turns(api, model):
    name = model.script(lambda call: tool_calls(("lookup_order", {"order_id": "17"})))
    [result] = api.results(api.evaluate(shop(api, name, max_turns=3)))
    assert (result["status"], result["defect"], len(model.calls[name])) == ("failed", "turn_limit", 3)


def test_every_call_of_a_long_reply_is_graded(api, model):
    def busy(call):
        calls = [("lookup_order", {})] * int(call.input) if call.input.isdigit() else []
        return tool_calls(*calls, ("cancel_order", {})) if calls else "Done."

    suite = [{"input": count, "calls": {"never": ["cancel_order"]}} for count in ("64", "1000")]
    results = api.results(api.evaluate(shop(api, model.script(busy), *suite)))
    assert [each["status"] for each in results] == ["failed", "error"]


def test_a_model_plays_the_user_and_the_judge_sees_the_calls(api, model):
    lines = {"Which order?": "It is order 17.", "You paid 49. Shall I refund it?": "Yes, please."}

    def user_and_judge(call):
        if "Rubric" in call.system:
            return json.dumps({"verdict": "pass"})
        line = lines.get(call.input, "")
        return json.dumps({"message": line, "goal": "met" if line in ("", "Yes, please.") else "open"})

    more = {"vars": {"who": "Ada"}, "checks": [{"type": "judge", "value": "{{who}} is refunded."}]}
    agent = shop(api, model.script(clerk), REFUND | more | {"user": {"goal": "A refund of order 17."}})
    judge = model.script(user_and_judge)
    assert api.evaluate(agent, judge={"model": judge})["passed"] == 1
    *playing, judging = model.calls[judge]
    assert (len(playing), "total" in str(playing[-1].body), "Ada is refunded." in judging.system) == (
        3,
        False,
        True,
    )
    assert {"role": "tool", "tool": "refund_order", "result": "done"} in json.loads(judging.input)[
        "conversation"
    ]

    for message, goal, cause in (
        ("How can I help you?", "open", "left its role"),
        ("Bye.", "given_up", "gave up"),
    ):
        said = json.dumps({"message": message, "goal": goal})
        model.script(lambda call, said=said: said, judge)
        [result] = api.results(api.evaluate(agent, judge={"model": judge}))
        assert (result["status"], cause in result["error"]) == ("error", True)
        assert result["conversation"][0]["content"] == "Which order?"


def test_a_backends_steps_are_checked_and_nonsense_is_an_error(api, model):
    def backend(call):
        asked = tool_calls(("refund_order", {"order_id": "17", "amount": 49}))["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": "call_0", "content": call.input}
        return completion("Refunded 49.") | {"steps": [asked, result] if call.input != "nonsense" else "?"}

    suite = [{"input": text, "calls": REFUND["calls"]} for text in ("done", "Error: declined", "nonsense")]
    results = api.results(api.evaluate(shop(api, model.script(backend), *suite)))
    assert [each["status"] for each in results] == ["passed", "failed", "error"]


def test_an_input_may_hold_calls_and_results(api, model):
    asked = tool_calls(("lookup_order", {"order_id": "17"}))["choices"][0]["message"]
    history = [{"role": "user", "content": "Order 17?"}, asked]
    history.append({"role": "tool", "tool_call_id": "call_0", "content": '{"total": 49}'})
    name = model.script(clerk)
    assert api.evaluate(shop(api, name, {"input": history, "must_contain": ["You paid 49"]}))["passed"] == 1
    assert model.calls[name][0].body["messages"][1:] == history


def test_a_tool_that_the_case_does_not_have_is_refused_by_name(api):
    agent = api.new_agent(functions=FUNCTIONS[:2])
    for refused in (
        api.put(f"/agents/{agent}/evaluation-suite", json={"cases": [REFUND]}),
        api.post(f"/agents/{agent}/comparisons", json={"suite": [REFUND]}),
    ):
        assert "“cancel_order”" in ok(refused, 422)["error"]
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": [REFUND | {"functions": FUNCTIONS[2:]}]}))


def test_pass_k_falls_with_a_case_that_passes_only_sometimes(api, model):
    answers = ["No.", "word-1."]
    name = model.script(lambda call: answers.pop() if "word-1." in call.input else call.input)
    assert api.evaluate(api.new_agent(cases(2), model=name), repeats=2)["pass_k"] == [0.75, 0.5]


def test_mcp_tools_are_offered_and_mocked_and_never_called(api, model, tmp_path):
    def adder(call):
        return (
            tool_calls((f"{server}__add", {"amount": 2})) if call.input == "Add 2." else f"Now {call.input}."
        )

    fails_once = ["sh", "-c", 'mkdir "$0" && exit 1; exec "$@"', str(tmp_path / "tried"), *MCP_COMMAND]
    server = ok(api.post("/mcp-servers", json={"name": new_id(), "command": fails_once, "needs": []}))["name"]
    suite = [
        {
            "name": tool,
            "input": "Add 2.",
            "mocks": [{"tool": f"{server}__{tool}", "result": 7}],
            "must_contain": ["Now 7"],
        }
        for tool in ("add", "misspelt")
    ]
    name = model.script(adder)
    mocked, misspelt = api.results(api.evaluate(api.new_agent(suite, model=name, mcp_servers=[server])))
    assert (mocked["status"], misspelt["status"], (tmp_path / "tried").exists()) == ("passed", "error", True)
    assert f"“{server}__misspelt”" in misspelt["error"]
    assert f"{server}__add" in [each["function"]["name"] for each in model.calls[name][0].body["tools"]]
