import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.access.actors import UNNAMED
from services.agents import agents, variants
from services.runtime.backend import Backend
from services.verdicts import comparisons
from tests.scripted_model import refusal
from tests.stack import cases, eventually, ok
from tests.verdicts import breakable, compare, ended, evolution, rules


def test_one_broken_case_of_twenty_is_named_and_only_it_is_resampled(api, stack, model, name, agent):
    api.edit(agent, **rules("Never say word-7."))
    done = stack.cli("agent", "compare", agent, 1, 2)
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["cases"]) == (1, "regressed", 20)
    assert (found["broken"], found["flaky"], found["unconfirmed"]) == (["case-7"], [], [])
    assert found["calls"] == found["usage"]["calls"] == len(model.calls[name]) == 40 + 18
    assert Counter(call.input for call in model.calls[name])["Say word-7."] == 2 + 18
    assert (found["base"]["pass_rate"], found["candidate"]["pass_rate"]) == (1, 0.95)

    assert len(api.every(f"/agents/{agent}/evaluations", "runs")) == 2
    step = evolution(api, agent)[2]
    assert (step["dropped"], step["verdict"], step["changed"]) == (True, "regressed", ["constraints"])
    table = stack.cli("agent", "evolution", agent, "--text").stdout
    assert all(part in table for part in ("95% (76% to 99", "dropped", "regressed", "against 1")), table

    # The candidate is always evaluated afresh.
    back = stack.cli("agent", "compare", agent, 2, 1, "--text")
    assert (back.returncode, len(model.calls[name])) == (0, 58 + 20 + 18)
    assert "Verdict: improved" in back.stdout
    assert "fixed: case-7" in back.stdout


def test_a_flaky_case_is_a_drop_but_no_change(api, model):
    asked = Counter()

    def flaky(call):
        side = "Be brief." in call.system
        asked[side, call.input] += 1
        turn = asked[side, call.input] + side
        return "No." if "word-3." in call.input and turn % 2 == 0 else call.input

    agent = api.new_agent(cases(20), model=model.script(flaky))
    api.evaluate(agent)
    api.edit(agent, **rules("Be brief."))
    found = ended(api, agent, api.evaluate(agent)["comparison_id"])
    assert (found["verdict"], found["flaky"], found["calls"]) == ("no_change", ["case-3"], 1)
    step = evolution(api, agent)[2]
    assert (step["dropped"], step["verdict"]) == (True, "no_change")


def test_an_evaluation_starts_one_comparison_and_eval_run_gates_on_it(api, stack, agent):
    assert api.evaluate(agent)["comparison_id"] is None
    api.edit(agent, **rules("Never say word-1."))
    assert api.evaluate(agent, confirm=False)["comparison_id"] is None
    assert stack.cli("agent", "eval-run", agent, "--no-confirm").returncode == 0
    assert api.every(f"/agents/{agent}/comparisons", "comparisons") == []

    done = stack.cli("agent", "eval-run", agent)
    assert (done.returncode, json.loads(done.stdout)["comparison"]["broken"]) == (1, ["case-1"])
    assert len(api.every(f"/agents/{agent}/comparisons", "comparisons")) == 1


def test_the_later_version_may_finish_first(api, model):
    released = threading.Event()

    async def slow_for_the_first(call):
        while "Never" not in call.system and not released.is_set():
            await asyncio.sleep(0.02)
        return breakable(call)

    agent = api.new_agent(cases(2), model=model.script(slow_for_the_first))
    ok(api.post(f"/agents/{agent}/evaluations"), 202)
    api.edit(agent, **rules("Never say word-1."))
    assert api.evaluate(agent)["comparison_id"] is None
    released.set()
    assert eventually(lambda: evolution(api, agent)[2]["verdict"]) == "regressed"


def test_an_edited_suite_or_another_model_is_never_a_drop(api, model, agent):
    api.evaluate(agent)
    api.edit(agent, **rules("Be brief."))
    on_a_worse_model = api.evaluate(agent, model=model.script(lambda call: "No."))
    api.edit(agent, **rules("Be briefer."))
    harder = [*cases(20), {"input": "Hello.", "must_contain": ["Goodbye"]}]
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": harder}))
    on_a_harder_suite = api.evaluate(agent)
    assert on_a_worse_model["comparison_id"] is on_a_harder_suite["comparison_id"] is None
    steps = evolution(api, agent)
    assert [steps[number]["pass_rate"] for number in (1, 2, 3)] == [1, None, 20 / 21]
    assert [each["pass_rate"] for each in steps[2]["experiments"]] == [0]
    assert steps[3]["not_comparable_with"] == 1
    assert not any(step["dropped"] or step["verdict"] for step in steps.values())


def test_a_drop_shows_across_an_unevaluated_version_and_a_resaved_suite(api, agent):
    api.evaluate(agent)
    api.edit(agent, **rules("Never say word-1."))
    api.edit(agent, **rules("Never say word-1.", "Be brief."))
    route = f"/agents/{agent}/evaluation-suite"
    ok(api.put(route, json=ok(api.get(route))))
    ended(api, agent, api.evaluate(agent)["comparison_id"])
    steps = evolution(api, agent)
    assert (steps[2]["pass_rate"], steps[2]["dropped"]) == (None, False)
    assert (steps[3]["dropped"], steps[3]["compared_with"], steps[3]["verdict"]) == (True, 1, "regressed")
    ok(api.put(route, json={"cases": cases(20)}))
    assert evolution(api, agent) == steps


def test_errors_are_incomplete_and_hide_no_regression(api, stack, agent):
    api.edit(agent, **rules("Choke on word-2."))
    done = stack.cli("agent", "compare", agent, 1, 2)
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["unconfirmed"]) == (3, "incomplete", ["case-2"])
    step = evolution(api, agent)[2]
    assert (step["incomplete"], step["pass_rate"], step["dropped"]) == (True, 1, False)

    api.edit(agent, **rules("Choke on word-2.", "Never say word-4."))
    found = compare(api, agent, base=1, candidate=3)
    assert (found["verdict"], found["broken"], found["unconfirmed"]) == ("regressed", ["case-4"], ["case-2"])


@pytest.mark.parametrize("side", [{"model": "no-such-model"}, {"provider": "no-such-provider"}])
def test_a_side_that_cannot_run_fails_the_comparison_with_the_cause(api, agent, side):
    found = compare(api, agent, candidate=side)
    assert (found["status"], found["verdict"]) == ("failed", "incomplete")
    assert "no-such-" in found["error"]


def test_cases_beyond_the_budget_are_unconfirmed(api, agent):
    found = compare(api, agent, candidate={"prompt": "Never say word-1. Never say word-2."}, budget=20)
    assert (found["counts"]["broken"], found["counts"]["unconfirmed"], found["calls"]) == (1, 1, 58)


def test_variants_compare_side_by_side_and_change_nothing(api, stack, model, name, agent):
    def state():
        parts = ("", "/evaluation-suite", "/versions", "/evolution", "/evaluations")
        return [ok(api.get(f"/agents/{agent}{part}")) for part in parts]

    api.evaluate(agent)
    before = state()
    weaker = model.script(lambda call: call.input.replace("word-5.", ""))
    with ThreadPoolExecutor() as pool:
        models = pool.submit(stack.cli, "agent", "compare", agent, f"@{name}", f"1@{weaker}")
        edit = pool.submit(
            compare, api, agent, candidate={"agent": rules("Never say word-2.")}, suite=cases(3)
        )
        text = pool.submit(compare, api, agent, candidate={"prompt": "Never say word-24."}, suite=cases(25))
    found = [json.loads(models.result().stdout), edit.result(), text.result()]
    assert [(each["cases"], *each["broken"]) for each in found] == [
        (20, "case-5"),
        (3, "case-2"),
        (25, "case-24"),
    ]
    assert state() == before


def test_an_unsaved_change_is_hidden_from_other_units(api, agent):
    author, stranger = api.new_user(org_unit_id=api.new_unit()), api.new_user(org_unit_id=api.new_unit())
    found = compare(author, agent, candidate={"prompt": "Never say word-0."}, suite=cases(1))
    assert found["broken"] == ["case-0"]
    ok(stranger.get(f"/agents/{agent}/comparisons/{found['id']}"), 404)
    for evaluation in (found["candidate"]["evaluation_id"], f"{found['id']}-candidate-1"):
        ok(author.get(f"/agents/{agent}/evaluations/{evaluation}/cases"))
        ok(stranger.get(f"/agents/{agent}/evaluations/{evaluation}/cases"), 404)
    assert stranger.every(f"/agents/{agent}/comparisons", "comparisons") == []
    ok(api.new_user("reader").post(f"/agents/{agent}/comparisons", json={}), 403)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"base": 9}, "no version 9"),
        ({"base": "newest"}, "base.version"),
        ({"base": True}, "base"),
        ({"candidate": {"agent": {"colour": "red"}}}, "colour"),
        ({"candidate": {"version": 1, "agent": {}}}, "leave out version"),
        ({"candidate": {"prompt": " "}}, "candidate.prompt"),
        ({"suite": []}, "suite"),
    ],
)
def test_a_bad_request_names_its_cause(api, agent, request_, cause):
    assert cause in ok(api.post(f"/agents/{agent}/comparisons", json=request_), 422)["error"]


async def test_a_backend_starts_it_by_name_and_an_edit_keeps_what_it_leaves_out(
    api, stack, model, name, agent
):
    request = {"agent_id": agent, "base": 1, "candidate": {"agent": rules("Never say word-9.")}}
    temporal = await stack.temporal()
    found = await temporal.execute_workflow(
        "CompareVersions", request, id=f"mine-{agent}", task_queue="evaluable"
    )
    assert (found["verdict"], found["broken"]) == ("regressed", ["case-9"])
    assert ended(api, agent, found["id"]) == found
    assert all("Answers questions." in call.system for call in model.calls[name])


@pytest.mark.parametrize("how", ["route", "cancel", "terminate", "terminate a child"])
async def test_however_it_is_stopped_nothing_stays_running(api, stack, model, held, how):
    name, released = held
    agent = api.new_agent(cases(2), model=name)
    api.edit(agent, **rules("Be brief."))
    started = ok(api.post(f"/agents/{agent}/comparisons", json={"base": 1, "candidate": 2}), 202)
    eventually(lambda: len(model.calls[name]) == 4)
    temporal = await stack.temporal()
    if how == "route":
        ok(api.post(f"/agents/{agent}/comparisons/{started['id']}/cancel"))
    elif how == "terminate a child":
        await temporal.get_workflow_handle(f"{started['workflow_id']}/base-0").terminate()
        released.set()
    else:
        await getattr(temporal.get_workflow_handle(started["workflow_id"]), how)()
    found = ended(api, agent, started["id"])
    assert (found["status"], found["verdict"]) == ("cancelled", "incomplete")
    assert "running" not in [run["status"] for run in api.every(f"/agents/{agent}/evaluations", "runs")]


def test_a_proposal_is_measured_and_again_after_a_rebase(api, stack, agent):
    api.edit(agent, **rules("Never say word-1."))
    proposal = api.propose(agent, **rules("Never say word-2."))
    first = ended(api, agent, proposal["comparison_id"])
    assert (first["verdict"], first["broken"], first["fixed"]) == ("mixed", ["case-2"], ["case-1"])

    api.edit(agent, **rules("Never say word-1.", "Never say word-3."))
    rebased = ok(api.post(f"/agents/{agent}/proposals/{proposal['id']}/rebase"))
    second = ended(api, agent, rebased["comparison_id"])
    assert (second["base"]["version"], second["candidate"]["pass_rate"]) == (3, 0.9)
    assert (second["broken"], second["proposal_id"]) == (["case-2"], proposal["id"])
    assert "broken: case-2" in stack.cli("proposal", "show", agent, proposal["id"], "--text").stdout
    assert api.every(f"/agents/{agent}/evaluations", "runs") == []


@pytest.mark.parametrize("action", ["apply", "reject"])
def test_deciding_a_proposal_stops_its_measuring(api, held, action):
    agent = api.new_agent(cases(2), model=held[0])
    proposal = api.propose(agent)
    ok(api.post(f"/agents/{agent}/proposals/{proposal['id']}/{action}"))
    assert ended(api, agent, proposal["comparison_id"])["status"] == "cancelled"


def test_a_proposal_filed_without_a_suite_is_measured_by_a_later_rebase(api):
    agent = api.new_agent()
    proposal = api.propose(agent)
    assert proposal["comparison_id"] is None
    assert ok(api.post(f"/agents/{agent}/comparisons", json={}), 422)["code"] == "empty_suite"
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(2)}))
    rebased = ok(api.post(f"/agents/{agent}/proposals/{proposal['id']}/rebase"))
    assert ended(api, agent, rebased["comparison_id"])["verdict"] == "no_change"


def test_a_provider_that_goes_away_during_resampling_confirms_nothing(api, model):
    name = model.script(lambda call: breakable(call) if len(model.calls[name]) <= 4 else refusal(503))
    agent = api.new_agent(cases(2), provider="impatient", model=name)
    found = compare(api, agent, candidate={"prompt": "Never say word-1."})
    assert (found["verdict"], found["unconfirmed"], found["calls"]) == ("incomplete", ["case-1"], 4 + 6)


async def test_the_latest_verdict_holds_only_for_the_same_models_and_suite(api, stack, model):
    async def latest_verdict():
        async with Backend.connect(stack.client["database_url"]) as backend, backend.reading() as tx:
            sides = [await variants.served(tx, UNNAMED, agent, number) for number in (1, 2)]
            found = await comparisons.latest_verdict(tx, await agents.find(tx, UNNAMED, agent), *sides)
            return found and found.verdict

    agent, other = api.new_agent(cases(2)), model.script(breakable)
    api.edit(agent, **rules("Never say word-1."))
    api.evaluate(agent, version=1, model=other)
    ended(api, agent, api.evaluate(agent, model=other)["comparison_id"])
    assert await latest_verdict() is None
    compare(api, agent, base=1, candidate=2)
    assert await latest_verdict() == "no_change"
    api.edit(agent, model=other)
    assert await latest_verdict() == "regressed"
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(3)}))
    assert await latest_verdict() is None


async def test_a_collapse_is_named_in_full_by_the_record_and_in_part_by_the_workflow(api, stack, model):
    agent = api.new_agent(cases(120), model=model.script(breakable))
    found = compare(api, agent, candidate={"model": model.script(lambda call: "No.")}, budget=18)
    assert (found["verdict"], len(found["broken"]), len(found["unconfirmed"])) == ("regressed", 1, 119)
    result = await (await stack.temporal()).get_workflow_handle(found["workflow_id"]).result()
    assert (len(result["unconfirmed"]), result["counts"]["unconfirmed"]) == (100, 119)


def test_a_verdict_between_versions_is_an_event_and_one_on_an_unsaved_change_is_not(api, model):
    agent = api.new_agent(cases(2), model=model.script(breakable))
    api.edit(agent, **rules("Never say word-1."))
    found = compare(api, agent, base=1, candidate=2)
    compare(api, agent, candidate={"prompt": "Unsaved."})
    end, start = api.every("/events", "events", agent_id=agent, type="agent.comparison.")
    assert (start["type"], end["type"]) == ("agent.comparison.started", "agent.comparison.completed")
    told = [end["data"][key] for key in ("comparison_id", "base_version", "version", "verdict")]
    assert told == [found["id"], 1, 2, "regressed"]
