import csv
import json

import pytest

from tests.scripted_model import completion
from tests.stack import ok

SHORT = {
    "type": "python",
    "value": "def check(answer, case): return len(answer) < 9, str(case['conversation'])",
}


def case(name, *checks, **fields):
    return {"name": name, "input": name, "checks": list(checks), **fields}


def limit(type, value):
    return {"type": type, "value": value}


def priced(text, cost=0.25):
    return completion(text) | {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "cost": cost}}


def by_name(api, evaluation):
    return {each["name"]: each for each in api.results(evaluation)}


def statuses(results):
    return {name: each["status"] for name, each in results.items()}


@pytest.fixture
def judge(model):
    """Passes an answer that holds the reference, and ends any conversation. Each call is dear."""

    def reply(call):
        if "response_format" not in call.body or '"answer"' not in call.input:
            return priced(json.dumps({"message": "", "goal": "met"}), 100)
        asked = json.loads(call.input)
        verdict = "pass" if asked.get("reference", "") in asked["answer"] else "fail"
        return priced(json.dumps({"reason": "So.", "verdict": verdict}), 100)

    return {"model": model.script(reply)}


def test_expected_answers_are_graded_reported_and_reused(api, model, judge):
    judged = [
        {"type": "reference"},
        {"type": "judge", "value": "Polite."},
        {"type": "reference", "value": "It"},
    ]
    suite = [
        case("It is Cusco.", *judged, SHORT, expected="Lima"),
        case("The total is 711", {"type": "number"}, expected="11"),
        case("I can’t help", must_not_contain=["I can't"]),
        case("by e‑mail", must_contain=["e-mail"]),
        case("crash", {"type": "python", "value": "def check(answer): return {}[answer]"}),
    ]
    agent_id = api.new_agent(suite, model=(name := model.script(lambda call: call.input)))
    first = api.evaluate(agent_id, judge=judge)
    results = by_name(api, first)

    assert list(statuses(results).values()) == ["failed", "failed", "failed", "passed", "error"]
    assert [
        (each["type"], each["value"], each["passed"]) for each in results["It is Cusco."]["checks"][1:]
    ] == [
        ("reference", "Lima", False),
        ("judge", "Polite.", True),
        ("reference", "It", True),
    ]
    assert "KeyError: 'crash'" in results["crash"]["error"]
    assert not any("Lima" in json.dumps(call.body) for call in model.calls[name])
    route = f"/agents/{agent_id}/evaluations/{first['id']}/report?format="
    assert "expected: Lima" in api.get(route + "junit").text
    assert "Expected: `Lima`" in api.get(route + "markdown").text
    assert next(csv.DictReader(api.get(route + "csv").text.splitlines(keepends=True)))["expected"] == "Lima"

    suite[1]["expected"] = "711"
    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": suite}))
    again = api.evaluate(agent_id, judge=judge, reuse=True)
    assert (again["passed"], again["usage"]["calls"]) == (2, 0)


def test_limits_count_only_the_agents_own_calls_and_stay_with_a_reused_answer(api, model, judge):
    def suite(most):
        checks = [
            limit("max_cost", most),
            limit("max_latency_ms", 10**6),
            {"type": "judge", "value": "Polite."},
        ]
        return [
            case("turns", *checks, user={"turns": ["More."]}),
            case("goal", *checks, user={"goal": "Get help."}),
            case("run", *checks, SHORT, kind="trajectory", user={"turns": ["More."]}),
        ]

    agent_id = api.new_agent(suite(0.5), model=model.script(lambda call: priced("Done.")))
    results = by_name(api, api.evaluate(agent_id, judge=judge))
    assert [(each["status"], each["cost"]) for each in results.values()] == [
        ("passed", 0.5),
        ("passed", 0.25),
        ("passed", 0.5),
    ]
    assert "More." in next(each["reason"] for each in results["run"]["checks"] if each["type"] == "python")

    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": suite(0.3)[:2]}))
    again = by_name(api, api.evaluate(agent_id, judge=judge, reuse=True))
    assert [(each["reused"], each["status"]) for each in again.values()] == [
        (True, "failed"),
        (True, "passed"),
    ]
    assert again["turns"]["latency_ms"] == results["turns"]["latency_ms"]


def test_an_unknown_price_is_an_error_until_a_retry_finds_one(api, model, judge):
    replies = iter(["Done.", "Done.", priced("Done.")])
    suite = [case("a", limit("max_cost", 1), {"type": "judge", "value": "Polite."})]
    agent_id = api.new_agent(suite, model=model.script(lambda call: next(replies)))
    for reuse in (False, True):
        evaluation = api.evaluate(agent_id, judge=judge, reuse=reuse)
        [result] = api.results(evaluation)
        assert ("no price" in result["error"], result["reused"], evaluation["usage"]["calls"]) == (
            True,
            False,
            1,
        )
    retried = ok(api.post(f"/agents/{agent_id}/evaluations/{evaluation['id']}/retry?wait=150"), 200)
    assert retried["passed"] == 1


def test_outside_answers_meet_the_same_checks(api, judge):
    limits = limit("max_cost", 0.1), limit("max_latency_ms", 100)
    suite = [
        case("judged", {"type": "reference"}, SHORT, expected="Lima"),
        *(case(name, {"type": "equals"}, *limits, expected="Lima") for name in ("cheap", "slow", "unknown")),
    ]
    more = [{}, {"cost": 0.1, "latency_ms": 9}, {"cost": 0, "latency_ms": 101}, {"latency_ms": 9}]
    answers = [{"name": each["name"], "answer": "Lima", **own} for each, own in zip(suite, more, strict=True)]
    route = f"/agents/{api.new_agent(suite)}/evaluation-runs?wait=150"
    results = by_name(api, ok(api.post(route, json={"answers": answers, "judge": judge})))
    assert statuses(results) == {"judged": "passed", "cheap": "passed", "slow": "failed", "unknown": "error"}


@pytest.mark.parametrize(
    ("prompt", "declared", "values", "filled"),
    [
        ("Greet {{नाम}} and {{ชื่อ}}.", True, {"नाम": "Asha", "ชื่อ": "Niran"}, "Greet Asha and Niran."),
        ("Use only: {{context}} {{kept}}", False, {"context": "7 years."}, "Use only: 7 years. {{kept}}"),
    ],
)
def test_variables_in_any_script_and_undeclared_ones_are_filled(api, model, prompt, declared, values, filled):
    suite = [case("a", {"type": "equals"}, expected=filled, vars=values)]
    fields = {"system_prompt": prompt, "variables": list(values) if declared else []}
    agent_id = api.new_agent(suite, model=model.script(lambda call: call.system), **fields)
    assert api.evaluate(agent_id)["passed"] == 1
