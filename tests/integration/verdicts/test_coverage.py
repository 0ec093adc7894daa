import pytest

from tests.coverage import HARMFUL, NEEDED, NEEDLESS, agent_with, forgetful, measure
from tests.scripted_model import refusal
from tests.stack import cases, eventually, ok
from tests.verdicts import evolution, put_suite, rules


def found(measured):
    return [(each["status"], each["cause"], each["broken"], each["fixed"]) for each in measured["rules"]]


def test_it_tells_the_three_apart_and_leaves_no_other_trace(stack, api, model):
    name = model.script(forgetful)
    agent = agent_with(api, name, NEEDED, NEEDLESS, HARMFUL)
    before, events = evolution(api, agent), api.every("/events", "events", agent_id=agent)

    done = stack.cli("agent", "coverage", agent, "--text")

    assert done.returncode == 0, done.stderr
    assert f"tested      {NEEDED}\n              broken without it: case-0\nuntested " in done.stdout
    [measured] = api.every(f"/agents/{agent}/coverage", "coverage")
    assert found(measured) == [
        ("tested", None, ["case-0"], []),
        ("untested", None, [], []),
        ("harmful", None, [], ["case-1"]),
    ]
    assert measured["calls"] == measured["usage"]["calls"] == len(model.calls[name]) == 4 * 4 + 2 * 18
    assert "base" not in measured
    assert evolution(api, agent) == before
    assert not api.every(f"/agents/{agent}/evaluations", "runs")
    assert not api.every(f"/agents/{agent}/comparisons", "comparisons")
    new = [each["type"] for each in api.every("/events", "events", agent_id=agent) if each not in events]
    assert sorted(new) == ["agent.coverage.completed", "agent.coverage.started"]

    def changed():
        return ok(api.get(f"/agents/{agent}/coverage/{measured['id']}"))["changed"]

    assert changed() == []
    api.edit(agent, **rules(NEEDED))
    assert changed() == ["agent"]
    api.edit(agent, **rules(NEEDED, NEEDLESS, HARMFUL))
    put_suite(api, agent, cases(5))
    assert changed() == ["suite"]


async def test_a_backend_starts_it_and_a_baseline_and_named_cases_spare_calls(stack, api, model):
    name, suite = model.script(forgetful), cases(6)
    suite[0]["rule"] = NEEDED
    agent = agent_with(api, name, NEEDED, NEEDLESS, suite=suite)
    baseline = api.evaluate(agent)

    measured = await (await stack.temporal()).execute_workflow(
        "MeasureCoverage", {"agent_id": agent}, id=f"coverage-of-{agent}", task_queue="evaluable"
    )

    assert found(measured) == [("tested", None, ["case-0"], []), ("untested", None, [], [])]
    assert (measured["baseline_id"], measured["calls"]) == (baseline["id"], 2 + 18 + 6)


def test_what_the_budget_or_errors_hide_is_unmeasured(api, model):
    name = model.script(lambda call: call.input if "word-2" not in call.input else refusal(400))
    measured = measure(api, agent_with(api, name, NEEDED, NEEDLESS), budget=10)
    assert found(measured) == [("unmeasured", "errors", [], []), ("unmeasured", "budget", [], [])]
    assert (measured["status"], measured["rules"][0]["unconfirmed"]) == ("incomplete", ["case-2"])
    assert len(model.calls[name]) == 8


def test_a_provider_that_refuses_fails_it(api):
    measured = measure(api, agent_with(api, "no-such-model", NEEDED))
    assert (measured["status"], found(measured)) == ("failed", [("unmeasured", "stopped", [], [])])
    assert "no-such-model" in measured["error"]


def test_it_can_be_stopped(api, model, held):
    name, _ = held
    route = f"/agents/{agent_with(api, name, NEEDED)}/coverage"
    route += f"/{ok(api.post(route), 202)['id']}"
    eventually(lambda: model.calls[name])
    stopped = ok(api.post(f"{route}/cancel"))
    assert (stopped["status"], found(stopped)) == ("cancelled", [("unmeasured", "stopped", [], [])])


@pytest.mark.parametrize(
    ("suite", "fields", "code"),
    [
        (cases(1), {"system_prompt": "Help.", **rules(NEEDED)}, "prompt_is_hand_written"),
        (cases(1), {}, "no_rules"),
        (None, rules(NEEDED), "empty_suite"),
    ],
)
def test_an_agent_with_nothing_to_measure_is_refused(api, suite, fields, code):
    assert api.post(f"/agents/{api.new_agent(suite, **fields)}/coverage").json()["code"] == code
