import pytest
from temporalio.client import WorkflowUpdateFailedError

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
def test_an_outdated_verdict_says_so_and_a_rebase_measures_again(api, model, agent, part):
    route, found = measured(api, agent, "Be brief.")
    assert ok(api.post(f"{route}/rebase"))["comparison_id"] == found["id"]
    if part == "suite":
        ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(4)}))
    else:
        api.edit(agent, model=model.script(breakable))
    assert ended(api, agent, found["id"])["changed"] == [part]
    again = ended(api, agent, ok(api.post(f"{route}/rebase"))["comparison_id"])
    assert (again["id"] != found["id"], again["outdated"], again["verdict"]) == (True, False, "no_change")
