"""Two sibling units use one shared agent, and each tries to learn of the other's work."""

import json
from types import SimpleNamespace

import pytest

from tests.events import listening
from tests.runs import agent_with, finished, playing, register, results, route
from tests.stack import cases, ok
from tests.things import DRAFT

SECRET = "takeover-of-acme"


@pytest.fixture
def org(api):
    parent = api.new_unit()
    owner, ours, theirs = (
        api.new_user("operator", org_unit_id=unit)
        for unit in (parent, api.new_unit(parent), api.new_unit(parent))
    )
    return SimpleNamespace(owner=owner, ours=ours, theirs=theirs)


def unit_of(user):
    return ok(user.get("/me"))["org_unit_id"]


def all_that_is_listed(user, agent_id):
    agent = f"/agents/{agent_id}"
    lists = ["/agents", "/proposals", "/events", "/usage", "/knowledge", "/skills", f"{agent}/evolution"]
    lists += [f"{agent}/{name}" for name in ("runs", "proposals", "evaluations", "comparisons", "versions")]
    return json.dumps([ok(user.get(each)) for each in lists])


def test_a_run_of_a_shared_agent_its_child_and_its_proposal_stay_in_their_unit(org, model):
    helper = org.owner.new_agent()
    why = {"problem": SECRET, "change": "A rule.", "effect": "Better.", "evidence": [SECRET]}
    script = playing(
        ("delegate", {"agent_id": helper, "prompt": SECRET}),
        ("agent_propose", {"agent_id": helper, "constraints": [f"Mind the {SECRET}."], **why}),
    )
    shared = agent_with(org.owner, model.script(script))
    ok(org.owner.put(f"/agents/{helper}/evaluation-suite", json={"cases": cases(2)}))
    note = ok(org.ours.post("/knowledge", json={"text": f"Merger plans: {SECRET}"}))

    run = finished(org.ours, shared, prompt="What about the merger plans?")
    assert [each["status"] for each in results(run)] == ["ok", "ok"]
    (child,) = org.ours.every(f"/agents/{helper}/runs", "runs")
    (proposal,) = org.owner.every(f"/agents/{helper}/proposals", "proposals")
    assert proposal["evidence"]["knowledge"] == [note["id"]]
    assert proposal["id"] in json.dumps(org.owner.every("/events", "events", agent_id=helper))

    # The owner's rebase measures it again, which must not hand it to all who see the owner's work.
    org.owner.edit(helper, description="Helps.")
    proposal_route = f"/agents/{helper}/proposals/{proposal['id']}"
    rebased = ok(org.owner.post(f"{proposal_route}/rebase"))
    comparisons = [f"/agents/{helper}/comparisons/{each['comparison_id']}" for each in (proposal, rebased)]
    measured = ok(org.owner.get(f"{comparisons[1]}?wait=100"))
    answers = f"/agents/{helper}/evaluations/{measured['candidate']['evaluation_id']}"
    of_the_proposal = [proposal_route, *comparisons, answers, f"{answers}/cases", f"{answers}/report"]
    for each in of_the_proposal:
        assert [user.get(each).status_code for user in (org.ours, org.owner, org.theirs)] == [200, 200, 404]
    for each in route(run), f"{route(run)}/transcript", route(child):
        assert [user.get(each).status_code for user in (org.ours, org.owner, org.theirs)] == [200, 404, 404]

    ours = [SECRET, run["id"], child["id"], proposal["id"], note["id"], org.ours.subject]
    for user, expected in (org.ours, ours), (org.theirs, []):
        listed = all_that_is_listed(user, shared) + all_that_is_listed(user, helper)
        assert [each for each in ours if each in listed] == expected
    with listening(org.theirs, after=0, agent_id=helper) as messages:
        next(messages)
        org.owner.edit(helper, name="The end")
        for message in messages:
            assert not any(each in json.dumps(message) for each in ours)
            if message["data"]["data"].get("fields") == ["name"]:
                break


def test_an_improvement_of_a_shared_agent_is_for_its_unit_and_the_agents(org):
    shared = org.owner.new_agent(cases(4))
    improvement = ok(org.ours.post(f"/agents/{shared}/improvements?wait=100", json={}))["id"]
    for user, sees in (org.ours, True), (org.owner, True), (org.theirs, False):
        assert user.get(f"/agents/{shared}/improvements/{improvement}").is_success == sees
        assert len(user.every(f"/agents/{shared}/improvements", "improvements")) == sees
        assert bool(user.every("/events", "events", agent_id=shared, type="agent.improvement")) == sees


def test_a_run_reaches_no_agent_or_note_of_another_unit(api, org, model):
    hidden = org.ours.new_agent(description=SECRET)
    ok(org.ours.post("/knowledge", json={"text": f"Merger plans: {SECRET}"}))
    why = {"problem": "Long.", "change": "A rule.", "effect": "Short.", "constraints": ["Be brief."]}
    name = model.script(
        playing(
            [("delegate", {"agent_id": each, "prompt": "Tell all."}) for each in (hidden, "absent")],
            [("agent_propose", {"agent_id": each, **why}) for each in (hidden, "absent")],
        )
    )
    shared = agent_with(org.owner, name)
    admin_there = api.new_user("admin", org_unit_id=unit_of(org.theirs))
    for starter in org.theirs, org.owner, admin_there:
        told = [each["content"] for each in results(finished(starter, shared, prompt="The merger plans?"))]
        assert [each.replace(hidden, "absent") for each in told] == ["There is no agent “absent”."] * 4
    assert SECRET not in json.dumps([call.body for call in model.calls[name]])
    assert org.ours.every(f"/agents/{hidden}/runs", "runs") == []
    assert org.ours.every(f"/agents/{hidden}/proposals", "proposals") == []


def test_naming_another_units_things_in_a_body_reaches_none_of_them(api, org, model, tmp_path):
    unit, hidden = unit_of(org.ours), org.ours.new_agent()
    skill = ok(org.ours.post("/skills", json={"name": f"skill-{unit}", "content": SECRET}))["name"]
    server = {"name": f"server-{unit}", "command": ["true"], "org_unit_id": unit}
    ok(api.post("/mcp-servers", json=server))
    drafter = model.script(lambda call: DRAFT)
    draft = ok(org.ours.post("/agents/draft", json={"description": SECRET, "model": drafter}))

    def run(workspace=None, **bindings):
        agent_id = org.theirs.new_agent(**bindings)
        return org.theirs.post(f"/agents/{agent_id}/runs", json={"prompt": "Go.", "workspace": workspace})

    ok(run(skills=[skill]), 422)
    ok(run(mcp_servers=[server["name"]]), 422)
    ok(run(workspace=register(api, tmp_path / "work", org_unit_id=unit)), 422)
    ok(org.theirs.post("/agents/draft", json={"agent_id": hidden}), 404)
    ok(org.theirs.post("/agents", json={"name": "Copy", "draft_id": draft["id"]}), 404)
    for other in unit, None:
        ok(org.theirs.post("/agents", json={"name": "Planted", "org_unit_id": other}), 403)
        ok(org.theirs.post("/knowledge", json={"text": "Planted", "org_unit_id": other}), 403)
        ok(org.theirs.put(f"/agents/{org.theirs.new_agent()}", json={"org_unit_id": other}), 403)
    assert unit not in org.theirs.get("/org-units").text


def test_a_change_of_role_holds_from_the_next_request_but_no_admin_demotes_themselves(stack, api):
    user, admin = api.new_user("reader"), api.new_user("admin")
    ok(user.post("/agents", json={"name": "Mine"}), 403)
    edited = json.loads(stack.cli("user", "edit", user.subject, "--role", "writer").stdout)
    ok(user.post("/agents", json={"name": "Mine"}), 201)
    assert ok(api.put(f"/users/{user.subject}", json=edited)) == edited
    ok(api.put(f"/users/{user.subject}", json={"org_unit_id": "absent"}), 422)
    ok(admin.put(f"/users/{admin.subject}", json={"role": "reader"}), 403)
