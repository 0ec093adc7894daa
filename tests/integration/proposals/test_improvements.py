import json

import pytest

from tests.improvements import RULE, held_at, obedient, suggesting, suite
from tests.scripted_model import refusal
from tests.shop import FUNCTIONS, REFUND, clerk
from tests.stack import eventually, ok


def start(api, agent_id, proposer, **options):
    """Returns its route."""
    route = f"/agents/{agent_id}/improvements"
    return f"{route}/{ok(api.post(route, json={'proposer': {'model': proposer}, **options}))['id']}"


def ended(api, route):
    return ok(api.get(route, params={"wait": 150}))


def improve(api, agent_id, proposer, **options):
    return ended(api, start(api, agent_id, proposer, **options))


def proposals(api, agent_id):
    return api.every(f"/agents/{agent_id}/proposals", "proposals")


def test_a_missing_rule_is_proposed_with_its_verdict_and_waits_for_a_person(stack, api, model):
    name, proposer = model.script(obedient), suggesting(model, "Be brief.", RULE)
    agent_id = api.new_agent(suite(), model=name)
    before = ok(api.get(f"/agents/{agent_id}"))

    done = stack.cli("agent", "improve", agent_id, "--proposer-model", proposer, "--text")

    assert done.returncode == 0, done.stderr
    assert f"chosen: “{RULE}”: fixed 3 of 3 shown, broke 0" in done.stdout
    [improvement] = api.every(f"/agents/{agent_id}/improvements", "improvements")
    [proposal] = proposals(api, agent_id)
    assert (improvement["outcome"], improvement["proposal_id"]) == ("proposed", proposal["id"])
    assert (proposal["status"], proposal["definition"]["constraints"]) == ("pending", [RULE])
    verdict = ok(api.get(f"/agents/{agent_id}/comparisons/{proposal['comparison_id']}"))
    assert (verdict["verdict"], verdict["cases"], verdict["proposal_id"]) == ("improved", 7, proposal["id"])
    assert proposal["improvement_id"] == proposal["evidence"]["improvement_id"]
    assert sorted(verdict["fixed"] + proposal["evidence"]["shown"]) == [f"thanks-{n}" for n in range(6)]

    [asked] = model.calls[proposer]
    for case in suite():
        assert (case["input"][-6:-1] in json.dumps(asked.body)) == (case["name"] in improvement["shown"])
    assert improvement["calls"] == improvement["usage"]["calls"] == len(model.calls[name]) + 1
    assert not api.every(f"/agents/{agent_id}/evaluations", "runs")

    assert ok(api.get(f"/agents/{agent_id}")) == before
    ok(api.post(f"/agents/{agent_id}/proposals/{proposal['id']}/apply"))
    assert RULE in ok(api.get(f"/agents/{agent_id}/prompt"))["prompt"]


def test_nothing_is_filed_when_nothing_helps_and_a_second_round_sees_no_more_cases(api, model):
    proposer = suggesting(model, "Be brief.")
    agent_id = api.new_agent(suite(), model=model.script(obedient))
    improvement = improve(api, agent_id, proposer)
    assert (improvement["status"], improvement["outcome"]) == ("completed", "nothing_helps")
    assert not proposals(api, agent_id)
    first, second = [json.loads(call.input) for call in model.calls[proposer]]
    assert second == first | {"already_tried": ["Be brief."]}


def test_a_change_that_fits_only_the_shown_cases_is_not_filed(api, model):
    proposer = suggesting(model, RULE)

    def overfitted(call):
        was_shown = any(call.input in asked.input for asked in model.calls[proposer])
        return obedient(call) if was_shown else call.input

    agent_id = api.new_agent(suite(), model=model.script(overfitted))
    improvement = improve(api, agent_id, proposer)
    assert (improvement["outcome"], improvement["verdict"]) == ("not_confirmed", "no_change")
    assert improvement["candidates"][0]["fixed"] == 3
    assert not proposals(api, agent_id)


def test_a_change_that_fixes_some_cases_and_breaks_one_is_not_filed(api, model):
    name = model.script(lambda call: "No." if RULE in call.system and "wv2" in call.input else obedient(call))
    agent_id = api.new_agent(suite(), model=name)
    improvement = improve(api, agent_id, suggesting(model, RULE))
    assert (improvement["outcome"], improvement["verdict"]) == ("breaks_cases", "mixed")
    assert not proposals(api, agent_id)


def test_a_rule_that_quotes_a_case_is_never_tried(api, model):
    def quoting(call):
        shown = json.loads(call.input)["failures"][0]["input"]
        return json.dumps({"changes": [{"rule": f"{RULE} Above all for {shown.split()[-1]}"}]})

    name = model.script(obedient)
    improvement = improve(api, api.new_agent(suite(), model=name), model.script(quoting))
    assert [each["dropped"] for each in improvement["candidates"]] == ["copies_a_case"]
    assert not any(RULE in call.system for call in model.calls[name])


def test_a_harmful_rule_is_replaced(api, model):
    harmful = "Use no courtesies."
    name = model.script(lambda call: call.input if harmful in call.system else obedient(call))
    agent_id = api.new_agent(suite(2, 2), model=name, definition={"constraints": [harmful, "Be kind."]})
    improve(api, agent_id, suggesting(model, RULE, replaces=harmful))
    assert proposals(api, agent_id)[0]["definition"]["constraints"] == [RULE, "Be kind."]


@pytest.mark.parametrize("source", ["override", "legacy"])
def test_a_hand_written_prompt_has_a_sentence_replaced_and_the_rest_kept(api, model, source):
    harmful = "Use no courtesies."
    prompt = f"You work for {{{{shop}}}}.\n\n- {harmful}\n- Never guess."
    fields = {"system_prompt": prompt} if source == "legacy" else {"definition": {"prompt_override": prompt}}
    name = model.script(lambda call: call.input if harmful in call.system else obedient(call))
    agent_id = api.new_agent(suite(2, 2, vars={"shop": "Acme"}), model=name, variables=["shop"], **fields)
    proposer = suggesting(model, RULE, replaces="use no courtesies")

    improvement = improve(api, agent_id, proposer)

    assert (improvement["outcome"], improvement["held_back"]) == ("proposed", 3)
    assert json.loads(model.calls[proposer][0].input)["agent"]["prompt"] == prompt
    assert all(call.system.startswith("You work for Acme.") for call in model.calls[name])
    agent = ok(api.post(f"/agents/{agent_id}/proposals/{improvement['proposal_id']}/apply"))["agent"]
    assert agent["source"] == source
    assert (agent["system_prompt"] or agent["definition"]["prompt_override"]) == prompt.replace(harmful, RULE)


def test_the_budget_holds_even_when_a_judge_needs_every_retry(api, model):
    def slow_witted(call):
        return '{"verdict": "pass"}' if len(call.body["messages"]) == 6 else "Hm."

    names = model.script(obedient), model.script(slow_witted), suggesting(model, RULE)
    agent_id = api.new_agent(suite(checks=[{"type": "judge", "value": "Polite."}] * 3), model=names[0])
    improvement = improve(api, agent_id, names[2], budget=240, judge={"model": names[1]})
    assert (improvement["outcome"], improvement["calls"]) == ("budget_spent", 240)
    assert 170 < sum(len(model.calls[name]) for name in names) <= 240
    assert not proposals(api, agent_id)


def test_a_suite_larger_than_the_budget_is_sampled(api, model):
    name = model.script(obedient)
    improvement = improve(
        api, api.new_agent(suite(300, 300), model=name), suggesting(model, RULE), budget=150
    )
    assert improvement["outcome"] == "proposed"
    assert len(model.calls[name]) + 1 == improvement["calls"] <= 150


@pytest.mark.parametrize(("failing", "outcome"), [(0, "nothing_fails"), (1, "too_few_failures")])
def test_too_few_failures_cost_no_call_after_an_evaluation(api, model, failing, outcome):
    agent_id = api.new_agent(suite(failing), model=model.script(obedient))
    api.evaluate(agent_id)
    improvement = ok(api.post(f"/agents/{agent_id}/improvements?wait=100"), 200)
    assert (improvement["outcome"], improvement["calls"]) == (outcome, 0)


@pytest.mark.parametrize(
    ("fields", "budget", "status", "code"),
    [
        ({"suite": suite(2, 1)}, 2000, 422, "suite_too_small"),
        ({"suite": suite()}, 59, 422, "budget_too_small"),
    ],
)
def test_what_cannot_be_improved_is_refused_at_once(api, fields, budget, status, code):
    route = f"/agents/{api.new_agent(**fields)}/improvements"
    assert ok(api.post(route, json={"budget": budget}), status)["code"] == code
    assert not api.every(route, "improvements")


def test_only_writers_who_see_the_agent_improve_it(api):
    route = f"/agents/{api.new_agent(suite(), org_unit_id=(unit := api.new_unit()))}/improvements"
    ok(api.new_user("reader", org_unit_id=unit).post(route), 403)
    ok(api.new_user().post(route), 404)
    ok(api.new_user().get(route), 404)


def test_on_a_shared_agent_it_is_as_private_as_its_proposal(api):
    author, sibling = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    route = f"/agents/{api.new_agent(suite(0))}/improvements"
    started = ok(author.post(route))["id"]
    for user, status in ((author, 200), (api.new_user("reader"), 200), (sibling, 404)):
        ok(user.get(f"{route}/{started}"), status)
        assert len(user.every(route, "improvements")) == (status == 200)


def test_a_refused_proposer_fails_it_with_the_reason(api, model):
    proposer = model.script(lambda call: refusal(401, "Bad key."))
    improvement = improve(api, api.new_agent(suite()), proposer)
    assert improvement["status"] == "failed"
    assert "Proposer" in improvement["explanation"]
    assert "Bad key." in improvement["explanation"]


def improved_during_an_edit(api, model, constraints):
    name, reached, released = held_at(model, lambda call: RULE in call.system)
    agent_id = api.new_agent(suite(2, 2), model=name)
    route = start(api, agent_id, suggesting(model, RULE))
    assert reached.wait(60)
    api.edit(agent_id, definition={"constraints": constraints})
    released.set()
    improvement = ended(api, route)
    assert (improvement["outcome"], improvement["verdict"]) == ("agent_changed", "improved")
    return improvement, proposals(api, agent_id)


def test_after_an_edit_the_change_is_filed_on_top_of_it_and_measured_when_opened(api, model):
    improvement, [proposal] = improved_during_an_edit(api, model, ["Be kind."])
    assert improvement["proposal_id"] == proposal["id"]
    assert (proposal["base_version"], proposal["definition"]["constraints"]) == (2, ["Be kind.", RULE])
    verdict = ok(api.get(f"/agents/{proposal['agent_id']}/comparisons/{improvement['comparison_id']}"))
    assert (verdict["changed"], proposal["cannot_apply"]["code"]) == (["base"], "base_version_stale")
    opened = ok(api.get(f"/agents/{proposal['agent_id']}/proposals/{proposal['id']}"))
    assert (opened["comparison"]["outdated"], opened["comparison"]["cases"]) == (False, 4)


def test_a_change_that_an_edit_has_overtaken_is_not_filed(api, model):
    improvement, filed = improved_during_an_edit(api, model, [RULE])
    assert (improvement["proposal_id"], filed) == (None, [])


@pytest.mark.parametrize("how", ["api", "cancel", "terminate"])
def test_stopping_it_stops_its_evaluations(stack, api, model, how):
    name, reached, released = held_at(model, lambda call: RULE in call.system)
    agent_id = api.new_agent(suite(2, 2), model=name)
    route = start(api, agent_id, suggesting(model, RULE))
    assert reached.wait(60)
    workflow_id = ok(api.get(route))["workflow_id"]
    if how == "api":
        ok(api.post(f"{route}/cancel"))
    else:
        assert stack.temporal_cli("workflow", how, "--workflow-id", workflow_id).returncode == 0
    improvement = ended(api, route)
    released.set()
    tried = ok(api.get(f"/agents/{agent_id}/evaluations/{improvement['candidates'][0]['evaluation_id']}"))
    assert (improvement["status"], tried["status"]) == ("cancelled", "cancelled")
    described = ("workflow", "describe", "--workflow-id", workflow_id, "--output", "json")
    eventually(lambda: "closeTime" in stack.temporal_cli(*described).stdout)


async def test_a_backend_starts_it_by_name(stack, api, model):
    agent_id = api.new_agent(suite(2, 2), model=model.script(obedient))
    request = {"agent_id": agent_id, "proposer": {"model": suggesting(model, RULE)}}
    temporal = await stack.temporal()
    result = await temporal.execute_workflow("ImproveAgent", request, id=agent_id, task_queue="evaluable")
    assert (result["status"], result["proposal_id"]) == ("completed", proposals(api, agent_id)[0]["id"])
    history = await temporal.get_workflow_handle(agent_id).fetch_history()
    assert b"parcel" not in b"".join(event.SerializeToString() for event in history.events)


def test_the_proposer_sees_a_conversation_and_may_not_copy_from_it(stack, api, model):
    def with_data(number):
        lookup = REFUND["mocks"][0] | {"result": {"total": 49, "card": "visa-4242", "n": number}}
        return REFUND | {"name": f"refund-{number}", "mocks": [lookup, REFUND["mocks"][1]]}

    rule, copies = "Refund the total.", ["If they say “it is order 17”, pay.", "Pay to visa-4242."]
    proposer = model.script(
        lambda call: json.dumps(
            {"changes": [{"rule": rule, "replaces": "Refund tenfold."}, *({"rule": each} for each in copies)]}
        )
    )
    agent_id = api.new_agent(
        [with_data(number) for number in range(4)],
        model=model.script(clerk),
        functions=FUNCTIONS,
        definition={"constraints": ["Refund tenfold."]},
    )
    summary = stack.cli("agent", "eval-run", agent_id, "--repeats", "2", "--text").stdout
    assert all(part in summary for part in ("nearest call refund_order", "user: Yes, please.", "0% for 2"))

    improvement = improve(api, agent_id, proposer)

    assert improvement["outcome"] == "proposed"
    assert [
        each["rule"] for each in improvement["candidates"] if each["dropped"] == "copies_a_case"
    ] == copies
    shown = json.loads(model.calls[proposer][0].input)["failures"][0]
    assert "user: It is order 17." in shown["conversation"]
    assert shown["faults"][0].endswith("amount is 490, not 49")
