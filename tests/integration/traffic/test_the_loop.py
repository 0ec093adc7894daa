"""docs/production.md, from end to end, and what a bad run may and may not pass on."""

import json
import os
import subprocess
import sys
from pathlib import Path

from evaluable import Client
from tests.scripted_model import DEFAULT_MODEL, completion, tool_calls
from tests.stack import eventually, ok
from tests.traffic import conversation, new_agent, only_run, send

RULE = "Give the tracking number."


def support(call):
    """It is also the judge, which knows what is wanted only from the complaint."""
    if "You grade" in call.system:
        data = json.loads(call.input)
        is_met = data["quotation"] == "It gave no tracking number." and "ZX-81" in data["answer"]
        return json.dumps({"reason": "See the number.", "verdict": "pass" if is_met else "fail"})
    if call.body["messages"][-1]["role"] == "user":
        reply = tool_calls(("find_order", {"number": 7}))
    else:
        reply = completion(call.input if RULE in call.system else "It has shipped.")
    reply["choices"][0]["index"] = 0
    return reply | {"id": "1", "object": "chat.completion", "created": 1, "model": call.body["model"]}


def test_a_complaint_becomes_a_case_a_proposal_and_a_release(stack, api, model, monkeypatch):
    name, operator, backend = model.script(support), api.new_user("operator"), api.new_user(kind="service")
    agent_id = api.new_agent(description="Helps the shop in {{city}}.", variables=["city"], model=name)
    home = f"/agents/{agent_id}"
    api.edit(agent_id, protected=True)
    env = os.environ | {
        "EVALUABLE_URL": api.url,
        "EVALUABLE_TOKEN": backend.token,
        "OTEL_EXPORTER_OTLP_ENDPOINT": api.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{backend.token}",
        "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
    }
    script = Path(__file__).with_name("shop.py")
    subprocess.run([sys.executable, script, model.base_url, name, agent_id], env=env, check=True)
    run = only_run(api, agent_id)
    assert (run["agent_version"], run["good"], run["answer"]) == (1, False, "It has shipped.")

    case = json.loads(stack.cli("agent", "run-save", agent_id, run["id"], "--json").stdout)
    assert (case["kind"], case["calls"], case["metadata"]) == ("answer", None, {"run_id": run["id"]})

    # No judge can be named for a proposal's comparison, so the stack's own has to understand complaints.
    monkeypatch.setitem(model._scripts, DEFAULT_MODEL, support)
    why = ["--problem", "No number.", "--change", "Give it.", "--effect", "Fewer questions."]
    filed = stack.cli(
        "proposal", "create", agent_id, "--run", run["id"], *why, "--constraint", RULE, "--json"
    )
    proposal = json.loads(filed.stdout)
    measured = ok(api.get(f"{home}/comparisons/{proposal['comparison_id']}?wait=150"))
    assert (proposal["evidence_run_ids"], measured["verdict"]) == ([run["id"]], "improved"), measured

    with Client(api.url, backend.token, refresh=0.05, cache_dir=False) as client:
        ok(operator.post(f"{home}/proposals/{proposal['id']}/apply"))
        assert RULE not in client.prompt(agent_id, {"city": "Oslo"}).text
        sides = {"base": {"version": "live"}, "candidate": {"version": 2}}
        ok(operator.post(f"{home}/comparisons?wait=150", json=sides), 200)
        assert ok(operator.post(f"{home}/releases", json={"version": 2}))["verdict"] == "improved"
        eventually(lambda: client.prompt(agent_id, {"city": "Oslo"}).version == 2)
        assert RULE in client.prompt(agent_id, {"city": "Oslo"}).text


def test_a_proposal_cites_only_runs_that_its_author_sees_and_holds_none_of_their_text(api):
    (agent_id, prompt), sender = new_agent(api), api.new_user(org_unit_id=api.new_unit())
    send(sender, conversation(prompt))
    run_id, route = only_run(sender, agent_id)["id"], f"/agents/{agent_id}/proposals"
    new = {
        "problem": "a",
        "change": "b",
        "effect": "c",
        "prompt": "Be kind.",
        "evidence_run_ids": [run_id] * 2,
    }
    assert "no run" in ok(api.new_user().post(route, json=new), 404)["error"]
    filed = ok(sender.post(route, json=new), 201)
    assert (filed["evidence_run_ids"], "order 7" in json.dumps(filed)) == ([run_id], False)
    gaps = ok(api.post(f"/agents/{agent_id}/runs/{run_id}/case/preview"))["gaps"]
    assert any("others will be able to read" in each for each in gaps)
