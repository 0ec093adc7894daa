import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from stack.ports import reserved_port
from tests.scripted_model import tool_calls
from tests.stack import Stack, eventually, ok

EXAMPLE = Path(__file__).parents[3] / "examples" / "backend_provider.py"
OTHER_BRACES = '{"a": {"b": 1}} {{other}} {who} {% if x %} {{who.name}} {0}'


def case(name, **values):
    return {"name": name, "input": "Say {{who}}.", "must_contain": ["Say"], "vars": values}


def test_only_declared_variables_are_filled_and_a_missing_one_costs_no_call(api, model):
    name, value = model.script(lambda call: call.input), r"{{who}} \1 Аня"
    suite = [case("given", who=value, other="unused"), case("missing")]
    agent_id = api.new_agent(suite, system_prompt="{{ who }}: " + OTHER_BRACES, variables=["who"], model=name)
    evaluation = api.evaluate(agent_id)

    [call] = model.calls[name]
    assert (call.system, call.input) == (f"{value}: {OTHER_BRACES}", "Say {{who}}.")
    assert "metadata" not in call.body
    assert (evaluation["status"], evaluation["passed"], evaluation["errors"]) == ("incomplete", 1, 1)
    assert "“who”" in next(each["error"] for each in api.results(evaluation) if each["name"] == "missing")
    assert ok(api.post(f"/agents/{agent_id}/runs", json={"prompt": "Hi."}), 422)["code"] == "missing_variable"
    assert len(model.calls[name]) == 1


def test_a_provider_that_asks_is_told_the_agent_version_and_vars(api, model):
    name = model.script(lambda call: call.input)
    agent_id = api.new_agent([case("given", who="Аня")], provider="backend", model=name)
    api.evaluate(agent_id)
    told = model.calls[name][0].body["metadata"]
    assert (told["agent_id"], told["agent_version"], json.loads(told["vars"])) == (
        agent_id,
        "1",
        {"who": "Аня"},
    )


def test_a_verdict_covers_the_tools_of_the_example_backend(stack_env, model, tmp_path):
    def answer(call):
        if call.body["messages"][-1]["role"] == "tool":
            return call.input
        return tool_calls(("list_orders", {})) if "Look up" in call.system else "It is on its way."

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with reserved_port() as port:
        providers = tmp_path / "providers.toml"
        providers.write_text(
            f'[shop]\nbase_url = "http://127.0.0.1:{port}/v1"\n'
            'api_key_env = "BACKEND_API_KEY"\nsend_context = true'
        )
        env = stack_env | {"EVALUABLE_PROVIDERS": str(providers), "BACKEND_API_KEY": "shop-key"}
        backend = subprocess.Popen([sys.executable, EXAMPLE, str(port)], env=os.environ | env)
        try:
            with Stack(tmp_path / "stack", env) as stack:
                eventually(listens)
                suite = [{"input": "Where is it?", "vars": {"customer": "c-2"}, "must_contain": ["awaiting"]}]
                fields = {
                    "system_prompt": "Look up orders.",
                    "provider": "shop",
                    "model": model.script(answer),
                }
                route = f"/agents/{stack.http.new_agent(suite, **fields)}/comparisons?wait=150"
                comparison = ok(stack.http.post(route, json={"candidate": {"prompt": "Guess."}}), 200)
        finally:
            backend.terminate()
            backend.wait()
    assert (comparison["base"]["pass_rate"], comparison["verdict"]) == (1, "regressed")
