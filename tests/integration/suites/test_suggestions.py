import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.suites.cases import Case
from domain.suites.generations import Attempt
from services.runtime.backend import Backend
from services.suites import generations
from tests.scripted_model import refusal
from tests.stack import eventually, ok, usage
from tests.suggestions import RUBRIC, RULES, generate, playing_every_part, suggested, written
from tests.things import DRAFT

[REFUND], [NEXT_STEP] = RULES.values()


@pytest.fixture
def new_agent(api, model):
    def make(script=lambda call: written(), **fields):
        name = model.script(script)
        return api.new_agent(**{"definition": RULES, "model": name} | fields), model.calls[name]

    return make


def suite_of(api, agent):
    return ok(api.get(f"/agents/{agent}/evaluation-suite"))["cases"]


def test_three_commands_lead_from_a_sentence_to_an_evaluated_suite(stack, api, model):
    def cli(*arguments):
        done = stack.cli(*arguments, "--model", name)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    name = model.script(playing_every_part(DRAFT))
    agent = cli("agent", "draft", "Tells customers where their parcels are.", "--save")["id"]
    generation = cli("suite", "generate", agent, "--accept")
    evaluation = cli("agent", "eval-run", agent, "--judge-model", name)

    assert Counter(each["status"] for each in generation["suggestions"]) == {"accepted": 20}
    assert (evaluation["status"], evaluation["total"], evaluation["passed"]) == ("completed", 20, 20)


def test_each_rule_gets_ordinary_and_hard_cases_and_the_calls_are_accounted(api, new_agent):
    agent, calls = new_agent()
    generation = generate(api, agent, count=6)

    cases = [each["case"] for each in suggested(api, agent)]
    kinds = {(case["rule"], "hard" in case["tags"]) for case in cases}
    assert kinds == {(rule, is_hard) for rule in ("", REFUND, NEXT_STEP) for is_hard in (False, True)}
    assert all("model-written" in case["tags"] for case in cases)
    assert all((case["rule"] or RUBRIC) in case["checks"][0]["value"] for case in cases)
    assert sum(f"bring up: {REFUND}" in call.input for call in calls) == 2
    assert not any("Already tested" in call.input for call in calls)
    assert (generation["status"], generation["usage"], suite_of(api, agent)) == ("completed", usage(6), [])
    [line] = ok(api.get("/usage", params={"agent_id": agent}))["usage"]
    assert (line["purpose"], line["calls"]) == ("generation", 6)


async def test_a_backend_starts_it_for_a_sentence_of_a_hand_written_prompt(stack, api, new_agent):
    prompt = "You are a guide to {{city}}. Never name a price."
    agent, calls = new_agent(
        lambda call: written(vars={"city": "Rome"}), system_prompt=prompt, variables=["city"]
    )
    request = {"agent_id": agent, "rules": ["Never name a price."], "count": 1}
    temporal = await stack.temporal()
    result = await temporal.execute_workflow("GenerateCases", request, id=agent, task_queue="evaluable")

    [case] = [each["case"] for each in suggested(api, agent, generation_id=result["id"])]
    assert (result["status"], case["rule"], case["vars"]) == (
        "completed",
        request["rules"][0],
        {"city": "Rome"},
    )
    assert prompt in calls[0].input


def test_nothing_is_suggested_that_the_suite_has_or_that_was_dropped(api, new_agent):
    said = iter(
        ["WHERE is my order", "Is it raining?", "Is it raining?!", "Hi, where is my order?", "Any news?"]
    )
    suite = [{"input": "Where is my order?", "must_contain": ["a"]}]
    agent, calls = new_agent(lambda call: written(next(said)), suite=suite)
    generate(api, agent, count=1)
    ok(api.post(f"/agents/{agent}/suggestions/drop", json={"all": True}))
    generate(api, agent, count=1)

    assert [each["case"]["input"] for each in suggested(api, agent)] == ["Any news?"]
    assert "- Where is my order?\n- Is it raining?" in calls[-1].input


def test_a_rule_that_fails_does_not_lose_the_others(api, new_agent):
    agent, calls = new_agent(lambda call: "No." if f"bring up: {REFUND}" in str(call.body) else written())
    generation = generate(api, agent, count=3)

    assert (generation["status"], len(suggested(api, agent)), len(calls)) == ("incomplete", 2, 2 + 3 * 2)
    assert generation["error"].startswith(
        "Cases written: only 2 of 3. They are kept. The model gave no usable"
    )
    assert [each["rule"] for each in generation["topics"] if not each["written"]] == [REFUND]
    assert generation["usage"] == usage(len(calls))


@pytest.mark.parametrize(
    ("answer", "status", "code", "most_calls"),
    [
        (lambda call: refusal(401, "Bad key."), "failed", "provider_refused", 4),
        (lambda call: written("Always the same."), "incomplete", "duplicates", 32),
    ],
)
def test_it_gives_up_early_when_nothing_more_can_come(api, new_agent, answer, status, code, most_calls):
    agent, calls = new_agent(answer)
    generation = generate(api, agent, count=500)
    assert (generation["status"], generation["error_code"]) == (status, code)
    assert len(calls) <= most_calls


async def test_one_runs_at_a_time_a_retry_adds_nothing_and_a_stop_keeps_what_is_written(
    stack, api, new_agent
):
    async def only_the_first(call):
        return written() if "Rule to test" not in call.input else await asyncio.Event().wait()

    agent, _ = new_agent(only_the_first)
    route = f"/agents/{agent}/suggestions"
    started = ok(api.post(route, json={"count": 2}), 202)
    [first] = eventually(lambda: suggested(api, agent))
    assert ok(api.post(route), 409)["code"] == "already_generating"

    # As when a worker dies after its commit, and before it has told Temporal.
    again = Attempt(generation_id=started["id"], number=0, earlier_tries=0)
    async with Backend.connect(stack.client["database_url"]) as backend, backend.transaction() as tx:
        assert await generations.keep(tx, again, Case(input="Another.", must_contain=["a"])) == "written"

    stopped = ok(api.post(f"/agents/{agent}/generations/{started['id']}/cancel"))
    assert (stopped["status"], stopped["written"], suggested(api, agent)) == ("cancelled", 1, [first])


def test_two_people_who_accept_at_once_add_each_case_once(api, new_agent):
    own = {"name": "Where is it?", "input": "Something else.", "must_contain": ["a"]}
    said = iter(["Where is it?"])
    agent, _ = new_agent(lambda call: written(next(said, None)), suite=[own])
    generate(api, agent, count=3)
    ids = [each["id"] for each in suggested(api, agent)]

    def accept(user):
        return ok(user.post(f"/agents/{agent}/suggestions/accept", json={"ids": ids}))

    with ThreadPoolExecutor() as pool:
        loser, winner = sorted(pool.map(accept, [api, api.new_user()]), key=lambda each: len(each["ids"]))
    assert (winner["ids"], loser["ids"], loser["already"]) == (ids, [], dict.fromkeys(ids, "accepted"))
    cases = {case["name"]: case["input"] for case in suite_of(api, agent)}
    assert (len(cases), cases["Where is it?"], cases["Where is it? (2)"]) == (4, own["input"], "Where is it?")
    events = api.every("/events", "events", agent_id=agent, type="agent.suggestions")
    assert [(each["type"], each["data"]["ids"]) for each in events] == [("agent.suggestions.accepted", ids)]


def test_a_suggestion_is_edited_until_it_is_decided(stack, api, new_agent):
    agent, _ = new_agent()
    generate(api, agent, count=2)
    kept, dropped = suggested(api, agent)
    route = f"/agents/{agent}/suggestions"

    edit = stack.cli("suite", "suggestion-edit", agent, kept["id"], "--rubric", "Mine.", "--text")
    assert "Rubric: Mine." in edit.stdout, edit.stderr
    ok(api.put(f"{route}/{kept['id']}", json=kept, headers={"If-Match": '"1"'}), 412)
    assert stack.cli("suite", "drop", agent, dropped["id"]).returncode == 0
    assert ok(api.put(f"{route}/{dropped['id']}", json=dropped), 409)["code"] == "already_decided"
    ok(api.post(f"{route}/accept", json={"ids": [kept["id"], "unknown"]}), 404)

    decided = ok(api.post(f"{route}/accept", json={"ids": [kept["id"], dropped["id"]]}))
    assert decided["already"] == {dropped["id"]: "dropped"}
    assert [[check["value"] for check in case["checks"]] for case in suite_of(api, agent)] == [["Mine."]]


@pytest.mark.parametrize(
    ("action", "body", "cause"),
    [
        ("", {"rules": ["Be gone."]}, "no rule “Be gone.”"),
        ("", {"rules": []}, "rules"),
        ("", {"count": 501}, "500"),
        ("/accept", {}, "give one of"),
        ("/drop", {"ids": ["a"], "all": True}, "give one of"),
    ],
)
def test_a_bad_request_names_its_cause(api, new_agent, action, body, cause):
    agent, _ = new_agent()
    assert cause in ok(api.post(f"/agents/{agent}/suggestions{action}", json=body), 422)["error"]
