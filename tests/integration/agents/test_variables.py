import json
import os
import sys
from pathlib import Path

import aiohttp
import psutil

from stack.ports import reserved_port
from tests.scripted_model import tool_calls
from tests.stack import eventually, listening, ok
from tests.verdicts import compare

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


def test_a_verdict_covers_the_tools_of_the_example_backend(api, stack_env, model):
    async def answer(call):
        # The shared stack's provider is at a fixed address, so what comes from there is passed on as it is.
        if "metadata" in call.body:
            url = f"http://127.0.0.1:{port}{call.url.path}"
            key = {"Authorization": call.headers["Authorization"]}
            async with aiohttp.request(
                "POST", url, json=call.body, headers=key, raise_for_status=True
            ) as reply:
                return await reply.json()
        if call.body["messages"][-1]["role"] == "tool":
            return call.input
        return tool_calls(("list_orders", {})) if "Look up" in call.system else "It is on its way."

    suite = [{"input": "Where is it?", "vars": {"customer": "c-2"}, "must_contain": ["awaiting"]}]
    agent = api.new_agent(
        suite, system_prompt="Look up orders.", provider="backend", model=model.script(answer)
    )
    env = os.environ | stack_env | {"BACKEND_API_KEY": stack_env["OPENAI_API_KEY"]}
    with reserved_port() as port, psutil.Popen([sys.executable, EXAMPLE, str(port)], env=env) as backend:
        try:
            eventually(lambda: listening(backend))
            comparison = compare(api, agent, candidate={"prompt": "Guess."})
        finally:
            backend.terminate()
    assert (comparison["base"]["pass_rate"], comparison["verdict"]) == (1, "regressed")
