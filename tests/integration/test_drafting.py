import json

from tests.scripted_model import refusal
from tests.stack import ok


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
