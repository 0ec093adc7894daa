import asyncio
import json

import pytest

from activities.llm.client import Models
from activities.model_comparisons import ModelComparisonActivities
from domain.agents.definitions import ModelSettings
from domain.evaluations.providers import Provider
from services.evaluations import model_comparisons
from services.runtime.backend import Backend
from store.evaluations import results
from tests.judges import counts, label
from tests.models import LARGE, MEDIUM, SMALL, erring, three_models
from tests.scripted_model import Crowd, completion, refusal
from tests.stack import cases, eventually, ok

JUDGED = {"checks": [{"type": "judge", "value": "It is polite."}]}


def compare(api, agent_id, *models, **options):
    request = {"models": models, **options}
    return ok(api.post(f"/agents/{agent_id}/model-comparisons?wait=150", json=request), 200)


def column(comparison, name):
    return [row[name] for row in comparison["models"]]


def connected(stack):
    return Backend.connect(stack.client["database_url"], stack.client["temporal_address"])


async def test_the_table_agrees_with_figures_worked_out_by_hand(stack, api, model):
    judge = model.script(lambda call: json.dumps({"verdict": "pass"}), "gpt-4o")
    agent_id = api.new_agent(cases(1, **JUDGED) + cases(20)[1:])
    found = compare(api, agent_id, *three_models(model), repeats=2, judge={"model": judge})

    # Of 20 cases, large fails case 0 and small 0 to 8. Medium fails 1, and one of two tries of 2 and 3.
    assert column(found, "pass_rate") == [0.95, 0.9, 0.55]
    assert column(found, "pass_k") == [
        pytest.approx([0.95, 0.95]),
        pytest.approx([0.9, 0.85]),
        pytest.approx([0.55, 0.55]),
    ]
    # Wilson's, for 19 and 11 of 20. Medium's halves make its 20 cases count as 20 * 2.8 / 2.3 = 24.35.
    intervals = [[0.7639, 0.9911], [0.7221, 0.9689], [0.3421, 0.7418]]
    assert column(found, "interval") == [pytest.approx(each, abs=1e-4) for each in intervals]
    # 40 calls of 10 tokens in and 5 out: 400 * 1000 + 200 * 2000 millionths for large.
    assert column(found, "cost") == pytest.approx([0.8, 0.08, 0.0008])
    # Two calls for case 0, at 2.5 and 10 for a million.
    assert column(found, "judge_cost") == pytest.approx([0.00015] * 3)

    assert (column(found, "lost"), column(found, "won")) == ([0, 3, 8], [0, 1, 0])
    # Large leads medium by -2, 2, 1 and 1 passes, and 6 of the 16 ways to sign them sum to 2 or more.
    # It leads small in 8 cases of 8, which is 1 way of 256. Each has two rivals, so both are doubled.
    assert column(found, "p_value") == pytest.approx([1, 0.75, 0.0078125])
    assert column(found, "verdict") == ["best", "not_worse", "worse"]
    # Clopper and Pearson's 97.5% bound for 8 of 20.
    assert found["models"][2]["gap_at_most"] == pytest.approx(0.6395, abs=1e-4)

    # Small is 100 times cheaper, and measurably worse.
    assert (found["status"], found["best"], found["recommended"]) == ("completed", LARGE, MEDIUM)
    # With one more case lost, medium's gaps scaled to 0..1 have the mean 23/42 and the variance 1/558.
    # That is Beta(75.2, 62.1), whose 97.5% point is 0.63, and 2 * 0.63 - 1 = 0.26.
    assert found["missable_gap"] == pytest.approx(0.26, abs=1e-3)
    assert "a gap to the best of up to 26.0 percentage points" in found["explanation"]

    assert all(0 <= row["median_latency_ms"] <= row["p95_latency_ms"] for row in found["models"])
    evaluation_id, c = found["models"][0]["evaluation_id"], results.results.c
    its = results.results.update().where(c.evaluation_id == evaluation_id)
    async with connected(stack) as backend, backend.transaction() as tx:
        await tx.execute(its.values(latency_ms=c.sample * c.sample * 10))
        await tx.execute(its.where(c.sample > 10).values(status="error"))
        # Of 0, 10, 40 … 810, 1000: the sixth, and halfway between the last two.
        assert await results.cost_and_latencies(tx, evaluation_id) == (pytest.approx(0.22), 250, 905)
        await tx.execute(its.where(c.sample == 0).values(cost=None))
        assert await results.cost_and_latencies(tx, evaluation_id) == (None, 250, 905)


def test_a_model_in_trouble_gets_its_cause_and_sinks_no_other(stack, api, model):
    erring(model, LARGE)
    model.script(
        lambda call: refusal(400, "Too odd.") if "word-1" in call.input else call.input, "maker/small:v1"
    )
    models = [LARGE, "echo", SMALL, "absent", "nowhere=x"]
    done = stack.cli("agent", "models", agent_id := api.new_agent(cases(3)), *models, "--text")
    [found] = ok(api.get(f"/agents/{agent_id}/model-comparisons"))["model_comparisons"]

    assert column(found, "status") == ["completed", "completed", "incomplete", "failed", "failed"]
    assert column(found, "verdict") == ["best", "not_worse", None, None, None]
    assert (found["status"], found["recommended"], done.returncode) == ("incomplete", LARGE, 3)
    assert (found["models"][1]["cost"], found["models"][1]["is_current"]) == (None, True)
    for said in ("Too odd.", "does not exist", "no provider “nowhere”", "unknown price: echo", "0.06"):
        assert said in done.stdout


def test_a_retry_asks_only_for_what_is_missing_and_counts_every_answers_cost(api, model):
    def costing(cost, refused=()):
        def answer(call):
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": cost}
            is_refused = any(word in call.input for word in refused)
            return refusal(400, "Too odd.") if is_refused else completion(call.input) | {"usage": usage}

        return model.script(answer)

    judge, refused = model.script(lambda call: "pass"), ["word-1"]
    agent_id, names = api.new_agent(cases(1, **JUDGED) + cases(2)[1:]), (costing(2), costing(1, refused))
    first, home = compare(api, agent_id, *names, judge={"model": judge}), f"/agents/{agent_id}"
    assert (first["status"], first["recommended"]) == ("incomplete", None)

    refused.clear()
    ok(api.put(f"{home}/evaluation-suite", json={"cases": cases(3)}))
    found = ok(api.post(f"{home}/model-comparisons/{first['id']}/retry?wait=150"), 200)
    assert (found["status"], found["cases"], found["outdated"]) == ("completed", 2, True)
    assert (column(found, "cost"), found["recommended"]) == ([4, 2], names[1])
    assert [len(model.calls[each]) for each in (*names, judge)] == [2, 3, 2]
    route = f"{home}/model-comparisons/{found['id']}"
    assert ok(api.post(f"{route}/retry"), 409)["code"] == "nothing_to_retry"

    label(api, {"agent_id": agent_id, "id": found["models"][1]["evaluation_id"]}, 0, False)
    reliance = ok(api.get(f"{route}/agreement"))
    assert (counts(reliance["agreement"]), reliance["overruled"]) == ((0, 1), 1)


def test_a_cost_that_is_known_only_in_part_is_unknown(api, model):
    def answer(call):
        stated = {"cost": 0.5} if "word-0" in call.input else {}
        return completion(call.input) | {"usage": {"prompt_tokens": 1, "completion_tokens": 1} | stated}

    found = api.evaluate(api.new_agent(cases(2), model=model.script(answer)))
    assert (found["usage"]["cost"], found["agent_usage"]["cost"]) == (0.5, None)


async def test_all_face_one_judge_where_each_would_judge_itself(stack, api):
    agent_id = api.new_agent(cases(1), model="own")
    found = compare(api, agent_id, "nowhere=x", "narrow=first", "narrow=second")
    judges = [each["judge"] for each in ok(api.get(f"/agents/{agent_id}/evaluations"))["runs"]]
    assert judges == [found["judge"]] * 3
    assert ok(api.get(f"/agents/{agent_id}/evaluations?standalone=true"))["runs"] == []

    # Workers with no default model, so none of their own to judge with.
    async with connected(stack) as backend, backend.reading() as tx:
        unpinned = (await model_comparisons.load(tx, found["id"])).model_copy(
            update={"judge": ModelSettings()}
        )
        for providers, judge in (["default", "narrow"], "own"), (["narrow"], "first"):
            models = Models(backend, dict.fromkeys(providers, Provider(base_url=api.url)), "test")
            assert (await ModelComparisonActivities(backend, models)._judge(tx, unpinned)).model == judge
            await models.aclose()


def test_an_unknown_judge_fails_it_before_any_call(api, model):
    names = model.script(str), model.script(str)
    found = compare(api, api.new_agent(cases(1)), *names, judge={"provider": "nowhere"})
    assert (found["status"], column(found, "status"), found["recommended"]) == (
        "failed",
        ["failed"] * 2,
        None,
    )
    assert "nowhere" in found["error"]
    assert not any(model.calls[name] for name in names)


def test_it_leaves_the_baseline_and_the_headline_rate_alone(api, model):
    wrong = set()
    agent_id = api.new_agent(cases(4), model=(own := erring(model, always=wrong)))
    baseline, home = api.evaluate(agent_id), f"/agents/{agent_id}"
    before = ok(api.get(f"{home}/evolution"))
    wrong.update(range(4))
    found = compare(api, agent_id, own, other := erring(model))
    assert column(found, "pass_rate") == [0, 1]
    assert ok(api.get(f"{home}/evolution")) == before
    check = ok(api.post(f"{home}/comparisons?wait=150", json={"candidate": {"prompt": "Else."}}), 200)
    assert (check["base"]["evaluation_id"], check["counts"]["drifted"]) == (baseline["id"], 4)

    route = f"{home}/model-comparisons/{found['id']}"
    api.edit(agent_id, model=other)
    assert not ok(api.get(route))["outdated"]
    ok(api.put(f"{home}/evaluation-suite", json={"cases": cases(2)}))
    assert ok(api.get(route))["outdated"]
    again = ok(api.post(f"{route}/repeat?wait=150"), 200)
    assert (again["cases"], again["outdated"], column(again, "is_current")) == (2, False, [False, True])


def test_it_can_be_cancelled_and_a_repeated_request_starts_nothing(api, model):
    stuck = model.script(lambda call: asyncio.sleep(100))
    home = f"/agents/{(agent_id := api.new_agent(cases(2)))}/model-comparisons"
    request = {"json": {"models": ["echo", stuck]}, "headers": {"Idempotency-Key": agent_id}}
    route = f"{home}/{ok(api.post(home, **request), 202)['id']}"
    assert route.endswith(ok(api.post(home, **request), 202)["id"])
    eventually(lambda: column(ok(api.get(route)), "status") == ["completed", "running"])

    found = ok(api.post(f"{route}/cancel"))
    assert (found["status"], column(found, "status")) == ("cancelled", ["completed", "cancelled"])
    assert (column(found, "pass_rate"), found["best"]) == ([1, None], None)
    assert ok(api.post(f"{route}/cancel"), 409)["code"] == "already_ended"
    events = ok(api.get("/events", params={"agent_id": agent_id, "type": "agent.model_comparison"}))["events"]
    assert [each["type"].rpartition(".")[2] for each in events] == ["cancelled", "started"]


async def test_a_backend_starts_it_by_name_and_models_share_its_concurrency(stack, api, model):
    crowd, agent_id = Crowd(0.02), api.new_agent(cases(2, tags=["kept"]) + cases(3)[2:])
    models = [model.script(crowd), model.script(crowd)]
    request = {"agent_id": agent_id, "models": models, "concurrency": 1, "tags": ["kept"]}
    found = await (await stack.temporal()).execute_workflow(
        "CompareModels", request, id=f"models-{agent_id}", task_queue="evaluable"
    )
    assert (found["status"], column(found, "passed"), crowd.peak) == ("completed", [2, 2], 1)
    assert ok(api.get(f"/agents/{agent_id}/model-comparisons/{found['id']}")) == found


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        (["echo"], "at least 2"),
        (list("abcdefghijk"), "at most 10"),
        (["echo", "default="], "“echo” is named twice"),
        (["echo", "=x"], "models[1].provider"),
    ],
)
def test_bad_lists_are_refused_and_leave_nothing(api, models, cause):
    home = f"/agents/{api.new_agent(cases(1))}"
    assert cause in ok(api.post(f"{home}/model-comparisons", json={"models": models}), 422)["error"]
    assert not ok(api.get(f"{home}/evaluations"))["runs"]
