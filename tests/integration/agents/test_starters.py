import json

from tests.stack import ok


def test_a_template_makes_an_ordinary_agent_with_a_suite_that_runs(stack, api):
    for template in ok(api.get("/agents/builtins"))["builtins"]:
        agent = ok(api.post(f"/agents/builtins/{template['slug']}"), 201)
        assert (agent["template"], agent["hand_edited"]) == (template["slug"], [])
        assert ok(api.get(f"/agents/{agent['id']}/versions/1"))["prompt_source"] == "builtin"
        assert ok(api.get(f"/agents/{agent['id']}/lint")) == {"advice": []}
    evaluation = api.evaluate(agent["id"])
    assert (evaluation["status"], evaluation["total"]) == ("completed", 5)
    assert "coder, reviewer" in ok(api.post("/agents/builtins/poet"), 404)["error"]
    ok(api.new_user("reader").post("/agents/builtins/coder"), 403)

    unit = api.new_unit()
    made = stack.cli("agent", "from-template", "qa", token=api.new_user(org_unit_id=unit).token)
    assert json.loads(made.stdout)["org_unit_id"] == unit


def test_a_person_resets_the_meaning_and_keeps_the_name_and_model(stack, api):
    made = ok(api.post("/agents/builtins/reviewer", json={"name": "Our reviewer", "model": "ours"}))
    agent_id = made["id"]
    api.edit(agent_id, definition={"constraints": ["Be friendly."], "prompt_override": "Mine."})
    linted = stack.cli("agent", "lint", agent_id, "--text").stdout
    assert "prompt_override: The hand-written" in linted
    assert "constraints[0]: “friendly”" in linted

    assert ok(api.new_user(kind="service").post(f"/agents/{agent_id}/reset"), 403)["code"] == "hand_written"
    reset = json.loads(stack.cli("agent", "reset", agent_id).stdout)
    for field in ("name", "model", "definition", "hand_edited"):
        assert reset[field] == made[field]
    assert reset["definition_version"] == 3
    assert ok(api.get(f"/agents/{agent_id}/versions/2"))["compiled_prompt"] == "Mine."
    assert ok(api.post(f"/agents/{api.new_agent()}/reset"), 409)["code"] == "no_template"
