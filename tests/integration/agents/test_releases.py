import json
import os
import signal

import pytest

from tests.scripted_model import tool_calls
from tests.stack import cases, ok

GOOD, BAD = "Repeat the request.\n\n  Keep “this” to the byte: {{x}} ё", "Refuse."


@pytest.fixture
def obedient(model):
    return model.script(lambda call: call.input if "Repeat" in call.system else "No.")


def served(api, agent_id):
    response = api.get(f"/agents/{agent_id}/prompt")
    return ok(response) and response.content


def promote(api, agent_id, version=0, **body):
    return api.post(f"/agents/{agent_id}/releases", json={"version": version, **body})


def compare(api, agent_id):
    return ok(api.post(f"/agents/{agent_id}/comparisons?wait=150", json={}), 200)


def test_only_a_human_operator_changes_what_a_protected_agent_serves(api):
    agent_id = api.new_agent(system_prompt=GOOD, model="first")
    before, route = served(api, agent_id), f"/agents/{agent_id}"
    writer, service = api.new_user(), api.new_user("admin", "service")
    ok(writer.put(route, json={"protected": True}), 403)
    assert api.edit(agent_id, protected=True, system_prompt="In the same save.")["live_version"] == 1

    service.edit(agent_id, system_prompt=BAD, model="second", temperature=1, variables=["x"], max_turns=2)
    proposal = writer.propose(agent_id, prompt="Proposed.")
    assert ok(writer.post(f"{route}/proposals/{proposal['id']}/apply"), 403)["code"] == "own_proposal"
    ok(api.post(f"{route}/proposals/{proposal['id']}/apply"))
    for user in (writer, service):
        ok(promote(user, agent_id, reason="Why not."), 403)
        ok(user.post(f"{route}/rollback"), 403)
        ok(user.put(route, json={"protected": False}), 403)
        ok(user.delete(route), 403)
    ok(service.put(route, json={"org_unit_id": api.new_unit()}), 403)
    assert served(api, agent_id) == before

    operator = api.new_user("operator")
    release = ok(promote(operator, agent_id, 4, reason="There is no suite."), 201)
    assert (release["author"], release["verdict"]) == (operator.subject, None)
    live = json.loads(served(api, agent_id))
    assert (live["version"], live["prompt"], live["model"]) == (4, "Proposed.", "second")
    assert ok(api.get(route))["live_version"] == 4
    assert ok(promote(api, agent_id, 4, reason="Again."), 409)["code"] == "already_live"

    api.edit(agent_id, system_prompt="Unreleased.")
    assert (
        api.edit(agent_id, protected=False)["live_version"]
        == json.loads(served(api, agent_id))["version"]
        == 5
    )
    assert ok(promote(api, agent_id, 1, reason="Why not."), 409)["code"] == "not_protected"


def test_promotion_needs_a_good_verdict_on_these_very_settings_or_a_reason(api, model, obedient):
    agent_id = api.new_agent(cases(3), system_prompt=GOOD, model=obedient, protected=True)
    api.edit(agent_id, system_prompt=BAD)
    assert "not been compared" in ok(promote(api, agent_id), 409)["error"]
    assert compare(api, agent_id)["verdict"] == "regressed"
    assert "regressed" in ok(promote(api, agent_id, reason="  "), 409)["error"]

    api.edit(agent_id, system_prompt="Repeat it.")
    comparison = compare(api, agent_id)
    api.edit(agent_id, model=model.script(lambda call: "Never measured."))
    assert ok(promote(api, agent_id), 409)["code"] == "reason_required"
    api.edit(agent_id, model=obedient)
    release = ok(promote(api, agent_id), 201)
    assert (release["version"], release["verdict"], release["comparison_id"]) == (
        3,
        "no_change",
        comparison["id"],
    )
    ok(promote(api, agent_id, 99, reason="None such."), 422)


@pytest.mark.parametrize("edit", [{"variables": []}, {"max_turns": 1}, {"sandbox_profile": "privileged"}])
def test_a_verdict_does_not_cover_what_changed_since_without_making_a_version(api, edit):
    suite = cases(2, vars={"city": "Oslo"})
    agent_id = api.new_agent(suite, system_prompt="In {{city}}.", variables=["city"], protected=True)
    before = api.edit(agent_id, system_prompt="Near {{city}}.")
    assert compare(api, agent_id)["verdict"] == "no_change"
    assert api.edit(agent_id, **edit)["definition_version"] == 2
    assert ok(promote(api, agent_id), 409)["code"] == "reason_required"
    api.edit(agent_id, **{name: before[name] for name in edit})
    assert ok(promote(api, agent_id), 201)["verdict"] == "no_change"


def test_a_verdict_that_covers_a_revocation_is_enough(api):
    agent_id = api.new_agent(cases(2), protected=True)
    api.edit(agent_id, definition={"capabilities": {"run_commands": False}})
    compare(api, agent_id)
    assert ok(promote(api, agent_id), 201)["verdict"] == "no_change"


def test_a_revoked_capability_stays_revoked_and_a_granted_one_waits_for_a_release(api):
    def can(**query):
        capabilities = ok(api.get(f"/agents/{agent_id}/prompt", params=query))["capabilities"]
        return capabilities["run_commands"], capabilities["delegation"]

    agent_id = api.new_agent(protected=True)
    api.edit(agent_id, definition={"capabilities": {"run_commands": False, "delegation": True}})
    assert can() == can(version=1) == (False, False)
    ok(promote(api, agent_id, reason="Tried by hand."))
    assert can() == (False, True)
    ok(api.post(f"/agents/{agent_id}/rollback"))
    assert can() == (False, False)


def test_a_run_uses_the_release(api, model):
    released, saved = (model.script(lambda call: call.system) for _ in range(2))
    agent_id = api.new_agent(system_prompt="Hi, {{who}}.", variables=["who"], model=released, protected=True)
    api.edit(agent_id, system_prompt=BAD, variables=[], model=saved)
    run = ok(
        api.post(f"/agents/{agent_id}/runs?wait=150", json={"prompt": "Go.", "vars": {"who": "you"}}), 200
    )
    assert (run["agent_version"], run["answer"], model.calls[saved]) == (1, "Hi, you.", [])


def test_a_stale_etag_stops_a_second_rollback(api):
    agent_id = api.new_agent(protected=True)
    for name in ("second", "third"):
        api.edit(agent_id, model=name)
        ok(promote(api, agent_id, reason="A new model."))
    seen = {"If-Match": api.get(f"/agents/{agent_id}").headers["ETag"]}
    ok(api.post(f"/agents/{agent_id}/rollback", headers=seen))
    ok(api.post(f"/agents/{agent_id}/rollback", headers=seen), 412)
    assert json.loads(served(api, agent_id))["model"] == "second"


def test_it_rolls_back_to_the_byte_with_temporal_stopped(api, stack):
    agent_id = api.new_agent(system_prompt=GOOD, model="first", temperature=0.25)
    assert stack.cli("agent", "protect", agent_id).returncode == 0
    history = []
    for name in ("second", "third"):
        history.append(served(api, agent_id))
        api.edit(agent_id, system_prompt=name, model=name, temperature=None)
        assert stack.cli("agent", "promote", agent_id, "--reason", "No suite.").returncode == 0

    temporal = stack.pid("temporal")
    os.kill(temporal, signal.SIGSTOP)
    try:
        for earlier in reversed(history):
            assert stack.cli("agent", "rollback", agent_id).returncode == 0
            assert served(api, agent_id) == earlier
        assert "no earlier release" in stack.cli("agent", "rollback", agent_id).stderr
    finally:
        os.kill(temporal, signal.SIGCONT)
    releases = json.loads(stack.cli("agent", "releases", agent_id).stdout)["releases"]
    assert [(each["action"], each["version"]) for each in releases] == [
        *(("rollback", 1), ("rollback", 2), ("promote", 3), ("promote", 2), ("protect", 1))
    ]


def test_dictating_a_proposal_to_a_run_does_not_make_it_someone_elses(api, model):
    def propose(call):
        why = {"problem": "Long.", "change": "A rule.", "effect": "Short.", "constraints": ["Be brief."]}
        return (
            tool_calls(("agent_propose", {"agent_id": agent_id, **why})) if call.input == "Go." else "Done."
        )

    agent_id, writer = api.new_agent(model=model.script(propose), protected=True), api.new_user()
    ok(writer.post(f"/agents/{agent_id}/runs?wait=100", json={"prompt": "Go."}), 200)
    [proposal] = api.every(f"/agents/{agent_id}/proposals", "proposals")
    route = f"/agents/{agent_id}/proposals/{proposal['id']}/apply"
    assert ok(writer.post(route), 403)["code"] == "own_proposal"
    ok(api.post(route))
