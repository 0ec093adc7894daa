import json

import pytest

from tests.scripted_model import refusal
from tests.stack import Api, ok

QUESTION = {"field": "completion", "question": "When is it done?"}
DRAFT = {"name": "Billing", "description": "Answers billing questions.", "completion": ["It is quoted."]}


def draft_by(api, name, status=200, **fields):
    request = {"description": "Answers billing questions.", "model": name, **fields}
    return ok(api.post("/agents/draft", json=request), status)


def test_fenced_json_is_read_and_tidied_and_no_agent_is_stored(api, model):
    untidy = DRAFT | {
        "name": None,
        "constraints": [" ", "Promise no refund."],
        "capabilities": {"delegation": True, "network": False},
        "sandbox": "root",
    }
    name = model.script(lambda call: f"Here it is:\n```json\n{json.dumps(untidy)}\n```")
    writer = api.new_user(org_unit_id=api.new_unit())
    before = writer.every("/agents", "agents")
    draft = draft_by(writer, name)
    assert (draft["name"], draft["constraints"]) == (DRAFT["description"], ["Promise no refund."])
    assert (draft["capabilities"]["delegation"], draft["capabilities"]["network"]) == (False, False)
    assert (draft["suggested"]["sandbox"], draft["generator_model"]) == (None, name)
    assert (draft["provenance"]["description"], draft["provenance"]["constraints"]) == ("stated", "inferred")
    assert writer.every("/agents", "agents") == before


@pytest.mark.parametrize(("final", "asked"), [(False, 3), (True, 0)])
def test_at_most_three_questions_and_none_when_final(api, model, final, asked):
    name = model.script(lambda call: json.dumps(DRAFT | {"questions": [QUESTION] * 5}))
    draft = draft_by(api, name, final=final)
    assert draft["questions"] == [QUESTION] * asked
    assert (draft["provenance"]["completion"] == "needs_answer") == bool(asked)


def test_a_server_without_structured_output_still_drafts(api, model):
    name = model.script(lambda call: refusal(400) if "response_format" in call.body else json.dumps(DRAFT))
    assert draft_by(api, name)["name"] == "Billing"
    assert ["response_format" in call.body for call in model.calls[name]] == [True, False]


def test_invalid_output_is_sent_back_with_its_fault(api, model):
    replies = iter([json.dumps({"name": "Billing"}), json.dumps(DRAFT)])
    name = model.script(lambda call: next(replies))
    assert draft_by(api, name)["name"] == "Billing"
    assert "description: Field required" in model.calls[name][1].input


def test_output_that_stays_invalid_is_reported(api, model):
    name = model.script(lambda call: "I would rather not.")
    refused = draft_by(api, name, 502)
    assert (refused["code"], len(model.calls[name])) == ("model_failed", 3)
    assert "no usable reply" in refused["error"]


def test_an_author_with_the_longest_name_can_start_a_workflow(api, model):
    user = ok(api.post("/users", json={"subject": "字" * 200, "kind": "human", "role": "writer"}))
    assert (
        draft_by(Api(api.url, user["token"]), model.script(lambda call: json.dumps(DRAFT)))["name"]
        == "Billing"
    )


def test_a_model_that_takes_no_temperature_still_drafts_with_the_schema(api, model):
    def answer(call):
        if "temperature" in call.body:
            return refusal(400, "Only the default temperature is supported.", param="temperature")
        return json.dumps({"description": "Answers questions."})

    name = model.script(answer)
    draft = ok(api.post("/agents/draft", json={"description": "Answer.", "model": name}), 200)
    first, *_, last = model.calls[name]
    assert (first.body["temperature"], "response_format" in last.body) == (0, True)
    assert draft["name"] == "Answers questions."


def test_answers_reach_the_model_beside_the_description(stack, model):
    name = model.script(lambda call: json.dumps({"description": "Keeps notes."}))
    done = stack.cli("agent", "draft", "Keeps notes.", "--answer", "Read-only?", "No", "--model", name)
    assert model.calls[name][0].input == "Keeps notes.\n\nQuestion: Read-only?\nAnswer: No"
    assert json.loads(done.stdout)["capabilities"]["modify_files"]
