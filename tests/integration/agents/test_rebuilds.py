import json

import pytest

from tests.stack import ok

DRAFT = {
    "name": "Drafted",
    "description": "Answers billing questions.",
    "capabilities": {"modify_files": False},
    "constraints": ["Promise no refund."],
    "completion": ["The amount is quoted."],
}


@pytest.fixture
def drafter(model):
    return model.script(lambda call: json.dumps(DRAFT))


def rebuild(api, agent_id, drafter, **request):
    return ok(api.post("/agents/draft", json={"agent_id": agent_id, "model": drafter, **request}), 200)


def accept(api, draft, *fields, **choice):
    route = f"/agents/{draft['request']['agent_id']}/rebuilds/{draft['id']}/accept"
    return api.post(route, json={"fields": fields, **choice})


def test_a_rebuild_marks_hand_edits_and_changes_only_the_accepted_fields(api, model, drafter):
    agent_id = ok(api.post("/agents/builtins/coder"))["id"]
    before = api.edit(agent_id, definition={"constraints": ["Mine."], "capabilities": {"delegation": True}})
    draft = rebuild(api, agent_id, drafter)
    assert model.calls[drafter][0].input == before["description"]
    assert ok(api.get(f"/agents/{agent_id}")) == before
    assert [each["field"] for each in draft["changes"] if each["hand_edited"]] == [
        "capabilities",
        "constraints",
    ]

    ok(accept(api, draft), 422)
    service = api.new_user(kind="service")
    assert ok(accept(service, draft, "constraints", "completion"), 403)["code"] == "hand_written"
    agent = ok(accept(service, draft, "completion"))
    assert agent["definition"] == before["definition"] | {"completion": DRAFT["completion"]}
    version = ok(api.get(f"/agents/{agent_id}/versions/3"))
    assert (version["prompt_source"], version["generator_model"]) == ("ai", drafter)

    agent = ok(accept(api, draft, "constraints", "capabilities", "completion"))
    assert (agent["name"], agent["hand_edited"]) == ("Coder", [])
    assert agent["definition"]["constraints"] == DRAFT["constraints"]
    assert agent["definition"]["capabilities"]["delegation"]


def test_what_was_written_after_the_rebuild_began_is_not_replaced(api, drafter):
    agent_id = api.new_agent()
    draft = rebuild(api, agent_id, drafter)
    api.edit(agent_id, definition={"constraints": ["Newer."], "prompt_override": "Newer text."})
    assert ok(accept(api, draft, "constraints"), 409)["code"] == "rebuild_stale"
    assert ok(accept(api, draft, hand_written="discard"), 409)["code"] == "rebuild_stale"
    definition = ok(accept(api, draft, "completion"))["definition"]
    assert (definition["constraints"], definition["prompt_override"]) == (["Newer."], "Newer text.")


@pytest.mark.parametrize(("choice", "source"), [("keep", "override"), ("discard", "definition")])
def test_a_legacy_agent_converts_only_by_a_persons_choice(stack, api, model, drafter, choice, source):
    agent_id = api.new_agent(description="", system_prompt="You answer about invoices.")
    draft = json.loads(stack.cli("agent", "rebuild", agent_id, "--model", drafter).stdout)
    assert model.calls[drafter][0].input == "You answer about invoices."
    assert ok(accept(api, draft, "constraints"), 422)["code"] == "choice_required"
    ok(accept(api.new_user(kind="service"), draft, "constraints", hand_written=choice), 403)

    done = stack.cli("agent", "accept", agent_id, draft["id"], "constraints", "--hand-written", choice)
    assert json.loads(done.stdout)["system_prompt"] == ""
    live = ok(api.get(f"/agents/{agent_id}/prompt"))
    assert (live["source"], "invoices" in live["prompt"]) == (source, choice == "keep")


def test_a_rebuild_belongs_to_one_agent_and_shows_it_to_no_outsider(stack, api, drafter):
    agent_id, outsider = api.new_agent(org_unit_id=api.new_unit()), api.new_user()
    draft = rebuild(api, agent_id, drafter, description="Billing.")
    ok(outsider.get(f"/agents/drafts/{draft['id']}"), 404)
    ok(outsider.post("/agents/draft", json={"agent_id": agent_id}), 404)
    ok(api.post(f"/agents/{api.new_agent()}/rebuilds/{draft['id']}/accept", json={"fields": ["name"]}), 404)
    ok(api.post("/agents/draft", json={"agent_id": api.new_agent(description="")}), 422)
    text = stack.cli("agent", "rebuild", agent_id, "--model", drafter, "--text").stdout
    assert "description (edited by hand)\n  - Answers questions.\n  + Answers billing questions." in text


async def test_a_backend_rebuilds_through_temporal(stack, api, drafter):
    agent_id = api.new_agent()
    draft = await (await stack.temporal()).execute_workflow(
        "DraftAgent",
        {"agent_id": agent_id, "model": drafter},
        id=f"rebuild-{agent_id}",
        task_queue="evaluable",
    )
    assert [each["field"] for each in draft["changes"]] == list(DRAFT)


def test_only_a_persons_explicit_edit_clears_hand_written_text(api):
    agent_id, service = api.new_agent(), api.new_user(kind="service")
    api.edit(agent_id, system_prompt="Mine.")
    ok(service.put(f"/agents/{agent_id}", json={"system_prompt": " "}), 403)
    ok(service.post(f"/agents/{agent_id}/versions/1/restore"), 403)
    service.edit(agent_id, name="Renamed", definition={"constraints": ["A rule."]})
    proposal = service.propose(agent_id, description="Another purpose.")
    assert (
        ok(api.post(f"/agents/{agent_id}/proposals/{proposal['id']}/apply"))["agent"]["system_prompt"]
        == "Mine."
    )

    proposal = service.propose(agent_id, prompt="Proposed.")
    assert ok(api.get(f"/agents/{agent_id}/prompt"))["prompt"] == "Mine."
    version = ok(api.post(f"/agents/{agent_id}/proposals/{proposal['id']}/apply"))["agent"][
        "definition_version"
    ]
    assert "-Mine.\n+Proposed." in ok(api.get(f"/agents/{agent_id}/versions/{version}/diff"))["prompt_diff"]
    assert api.edit(agent_id, system_prompt="")["source"] == "definition"


@pytest.mark.parametrize("edit", [{"system_prompt": ""}, {"definition": {"prompt_override": ""}}])
def test_a_service_clears_neither_of_two_hand_written_texts(api, edit):
    agent_id = api.new_agent(system_prompt="Old.", definition={"prompt_override": "New."})
    assert (
        ok(api.new_user(kind="service").put(f"/agents/{agent_id}", json=edit), 403)["code"] == "hand_written"
    )
    api.edit(agent_id, **edit)
