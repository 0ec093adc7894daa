import os
import subprocess
import sys
from pathlib import Path

from tests.scripted_model import completion, tool_calls
from tests.traffic import WHOLE, new_agent, only_run, spoken


def shop(call):
    if any(each["function"]["name"] == "transfer_to_orders" for each in call.body.get("tools", [])):
        reply = tool_calls(("transfer_to_orders", {}))
        reply["choices"][0]["message"]["tool_calls"][0]["id"] = "handoff"
    elif call.input == WHOLE[2][1]:
        reply = completion(WHOLE[3][1])
    else:
        reply = tool_calls(("find_order", {"number": 7}))
    reply["choices"][0]["index"], reply["usage"]["total_tokens"] = 0, 15
    return reply | {"id": "1", "object": "chat.completion", "created": 1, "model": call.body["model"]}


def test_stock_exporters_give_one_whole_run_of_the_right_version(api, model):
    agent_ids, prompts = zip(*(new_agent(api) for _ in range(4)), strict=True)
    for agent_id in agent_ids:
        api.edit(agent_id, definition={"prompt_override": "A later prompt for {{city}}."})
    env = os.environ | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": api.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{api.new_user(kind='service').token}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
    }
    script = Path(__file__).with_name("applications.py")
    subprocess.run(
        [sys.executable, script, model.base_url, model.script(shop), *prompts], env=env, check=True
    )

    triage, *answering = runs = [only_run(api, each) for each in agent_ids]
    for run, prompt in zip(runs, prompts, strict=True):
        assert (run["source"], run["agent_version"], run["status"]) == ("traffic", 1, "completed")
        assert run["transcript"][0]["content"] == prompt
    handoff = [("assistant", ""), ("tool", '{"assistant": "Orders"}')]
    assert spoken(triage) == [WHOLE[0], *handoff]
    assert [spoken(each) for each in answering] == [[WHOLE[0], *handoff, *WHOLE[1:]], WHOLE, WHOLE]
    for run in answering:
        assert (run["turns"], run["usage"]["input_tokens"], run["answer"]) == (2, 20, WHOLE[3][1])
        assert (run["transcript"][-2]["tool"], run["transcript"][-2]["status"]) == ("find_order", "ok")
    assert [(each["user_id"], each["session_id"]) for each in runs[:2]] == [("u-1", "s-1")] * 2
    assert triage["trace_id"] == answering[0]["trace_id"]
