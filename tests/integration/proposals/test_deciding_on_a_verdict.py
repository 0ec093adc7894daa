import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from temporalio.client import WorkflowUpdateFailedError

from tests.integration.access.test_sign_in import Visitor, new_link
from tests.scripted_model import refusal
from tests.stack import cases, eventually, ok
from tests.verdicts import breakable, ended, rules


@pytest.fixture
def agent(api, model):
    return api.new_agent(cases(3), model=model.script(breakable))


def measured(api, agent, *constraints):
    proposal = api.propose(agent, **rules(*constraints))
    return f"/agents/{agent}/proposals/{proposal['id']}", ended(api, agent, proposal["comparison_id"])


def test_a_regression_is_applied_only_with_a_reason(api, stack, agent):
    route, found = measured(api, agent, "Never say word-1.")
    assert ok(api.post(f"{route}/apply", json={"reason": " "}), 409)["code"] == "reason_required"
    refused = stack.cli("proposal", "apply", agent, found["proposal_id"])
    assert (refused.returncode, "regressed" in refused.stderr) == (2, True)
    assert (
        ok(api.post(f"{route}/apply", json={"reason": "That case is wrong."}))["proposal"]["status"]
        == "applied"
    )
    assert not ended(api, agent, found["id"])["outdated"]


def test_a_rebase_that_reaches_no_verdict_does_not_lift_the_need_for_a_reason(api, model, agent):
    route, _ = measured(api, agent, "Never say word-1.")
    api.edit(agent, model=model.script(lambda call: refusal(400)))
    assert not ended(api, agent, ok(api.post(f"{route}/rebase"))["comparison_id"])["measured"]
    assert ok(api.post(f"{route}/apply", json={}), 409)["code"] == "reason_required"
    api.edit(agent, model=model.script(lambda call: call.input))
    assert ended(api, agent, ok(api.post(f"{route}/rebase"))["comparison_id"])["verdict"] == "no_change"
    ok(api.post(f"{route}/apply", json={}))


async def test_so_it_is_by_signal_and_by_update(api, stack, agent):
    route, found = measured(api, agent, "Never say word-1.")
    workflow = (await stack.temporal()).get_workflow_handle(f"proposal-{found['proposal_id']}")
    await workflow.signal("apply", {"decided_by": "admin"})
    [ignored] = eventually(
        lambda: api.every("/events", "events", agent_id=agent, type="agent.definition.signal")
    )
    assert "Give a reason" in ignored["data"]["cause"]
    decision = {"decided_by": "admin", "reason": "Agreed.", "comparison_id": "another"}
    with pytest.raises(WorkflowUpdateFailedError) as failed:
        await workflow.execute_update("apply", decision)
    assert (failed.value.cause.type, ok(api.get(route))["status"]) == ("proposal_changed", "pending")
    await workflow.signal("apply", decision | {"comparison_id": found["id"]})
    assert (await workflow.result())["status"] == "applied"


@pytest.mark.parametrize("action", ["apply", "reject"])
def test_a_decision_on_a_verdict_that_a_rebase_replaced_is_refused(api, agent, action):
    route, seen = measured(api, agent, "Be brief.")
    api.edit(agent, description="Moved on.")
    now = ok(api.post(f"{route}/rebase"))["comparison_id"]
    for stale in (seen["id"], ""):
        assert (
            ok(api.post(f"{route}/{action}", json={"comparison_id": stale}), 409)["code"]
            == "proposal_changed"
        )
    ok(api.post(f"{route}/{action}", json={"comparison_id": now}))


@pytest.mark.parametrize("part", ["base", "suite"])
def test_an_outdated_verdict_is_not_applied_and_opening_measures_again(api, model, agent, part):
    route, found = measured(api, agent, "Be brief.")
    assert ok(api.post(f"{route}/rebase"))["comparison_id"] == found["id"]
    if part == "suite":
        ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(4)}))
    else:
        api.edit(agent, model=model.script(breakable))
    assert ended(api, agent, found["id"])["changed"] == [part]
    refused = ok(api.post(f"{route}/apply", json={"comparison_id": found["id"]}), 409)
    again = ended(api, agent, ok(api.get(route))["comparison_id"])
    assert (again["id"] != found["id"], again["outdated"], again["verdict"]) == (True, False, "no_change")
    assert (refused["code"], ok(api.get(route))["comparison_id"]) == ("base_version_stale", again["id"])
    ok(api.post(f"{route}/apply"))


def comparisons_of(api, agent):
    return api.every(f"/agents/{agent}/comparisons", "comparisons")


def test_only_opening_measures_again_and_only_once(api, model, agent):
    route, first = measured(api, agent, "Be brief.")
    api.edit(agent, description="Moved on.", model=model.script(lambda call: refusal(401)))
    for onlooker in api.new_user("reader"), api.new_user(kind="service"):
        seen = ok(onlooker.get(route))
        assert (seen["base_version"], seen["comparison"]["outdated"]) == (2, True)
    [listed] = api.every(f"/agents/{agent}/proposals", "proposals")
    with Visitor(api) as browser:
        browser.sign_in(new_link(api))
        polled = browser.get(route, headers={"X-In-Page": "1"}).text
        assert ('id="open-apply"' in polled, 'id="last-word"' in polled) == (False, True)
    refused = ok(api.post(f"{route}/apply", json={"comparison_id": first["id"]}), 409)
    assert (refused["code"], len(comparisons_of(api, agent))) == ("base_version_stale", 1)
    assert listed["cannot_apply"] == refused

    with ThreadPoolExecutor(4) as pool:
        [second] = {ok(each)["comparison_id"] for each in pool.map(api.get, [route] * 4)}
    assert ended(api, agent, second)["status"] == "failed"
    opened = ok(api.get(route))
    assert (opened["comparison_id"], len(comparisons_of(api, agent))) == (second, 2)
    # Whoever read it before the edit would take it for measured.
    assert ok(api.post(f"{route}/apply"), 409)["code"] == "base_version_stale"
    ok(api.post(f"{route}/apply", json={"revision": opened["revision"]}))


def test_a_script_that_rebases_when_it_is_refused_still_works(api, agent):
    route, _ = measured(api, agent, "Be brief.")
    api.edit(agent, description="Moved on.")
    assert ok(api.post(f"{route}/apply"), 409)["code"] == "base_version_stale"
    ok(api.get(route))
    ok(api.post(f"{route}/rebase"))
    assert ok(api.post(f"{route}/apply"))["agent"]["definition"]["constraints"] == ["Be brief."]


def test_a_reason_is_needed_until_an_amendment_is_measured(api, model, agent):
    route, _ = measured(api, agent, "Never say word-1.")
    gate = threading.Event()
    api.edit(agent, description="Moved on.", model=model.script(lambda call: gate.wait(60) and call.input))
    overtaken = ok(api.get(route))
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(2)}))
    opened = ok(api.get(route))
    assert (overtaken["comparison"]["cases"], opened["comparison"]["cases"]) == (3, 2)
    amended = ok(api.post(f"{route}/amend", json=rules("Be brief.") | {"revision": opened["revision"]}))
    seen = {"revision": amended["revision"]}
    assert (opened["needs_reason"], amended["needs_reason"]) == (True, True)
    assert ok(api.post(f"{route}/apply", json=seen), 409)["code"] == "reason_required"
    gate.set()
    assert ended(api, agent, opened["comparison_id"])["status"] == "cancelled"
    assert ended(api, agent, amended["comparison_id"])["verdict"] == "no_change"
    ok(api.post(f"{route}/apply", json=seen))


def test_fifteen_proposals_are_applied_in_turn_each_on_a_current_verdict(api):
    agent, added = api.new_agent(cases(1)), [f"Mind topic {letter}." for letter in "ABCDEFGHIJKLMNO"]
    filed = [api.propose(agent, **rules(rule)) for rule in added]
    # From the oldest, with a jump, and then from the newest.
    order = [0, 1, 2, 4, 3, 5, 6, *range(14, 6, -1)]
    for version, number in enumerate(order, 1):
        route = f"/agents/{agent}/proposals/{filed[number]['id']}"
        if number in (1, 2, 6):
            [ahead, *_] = comparisons_of(api, agent)
            assert (ahead["proposal_id"], ahead["base"]["version"]) == (filed[number]["id"], version)
        found = ended(api, agent, ok(api.get(route))["comparison_id"])
        assert (found["verdict"], found["outdated"], found["base"]["version"]) == (
            "no_change",
            False,
            version,
        )
        applied = ok(api.post(f"{route}/apply", json={"comparison_id": found["id"]}))
    assert applied["agent"]["definition"]["constraints"] == [added[number] for number in order]
    # 15 at filing, 14 again, and 2 that were measured ahead and passed over.
    assert len(comparisons_of(api, agent)) == 31
