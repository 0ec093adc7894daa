"""Spans as an exporter would send them, in OTLP's JSON."""

import json
import secrets
import time

from tests.stack import ok

PROMPT = "You help the customers of shop {mark} in {{{{city}}}}. Be brief."
ASK = {"type": "tool_call", "id": "call_0", "name": "find_order", "arguments": {"number": 7}}
WHOLE = [
    ("user", "Where is order 7?"),
    ("assistant", ""),
    ("tool", "Shipped on Monday."),
    ("assistant", "It has shipped."),
]
BEGAN = time.time_ns()


def new_agent(api, **fields):
    """Its id, and its prompt as an application sends it."""
    prompt = PROMPT.format(mark=secrets.token_hex(4))
    agent_id = api.new_agent(definition={"prompt_override": prompt}, variables=["city"], **fields)
    return agent_id, prompt.replace("{{city}}", "Oslo")


def said(role, *parts):
    parts = [{"type": "text", "content": each} if isinstance(each, str) else each for each in parts]
    return {"role": role, "parts": parts}


def span(trace_id, number, attributes, parent=1, error=None):
    """They begin in the order of their numbers, and the first is the root."""
    values = {
        key: {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
        for key, value in attributes.items()
    }
    return {
        "traceId": trace_id,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if number > 1 else "",
        "startTimeUnixNano": str(BEGAN + number * 10**7),
        "endTimeUnixNano": str(BEGAN + number * 10**7 + 5 * 10**6),
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
        "status": {"code": 2, "message": error} if error else {},
    }


def chat(system, history, answer):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.system_instructions": json.dumps(said("system", system)["parts"]),
        "gen_ai.input.messages": json.dumps(history),
        "gen_ai.output.messages": json.dumps([said("assistant", answer)] if answer else []),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
    }


def conversation(system, trace_id=None, question=WHOLE[0][1], root=None):
    """A model call, a tool, a second call and the root, in the order in which they end."""
    trace_id, history = trace_id or secrets.token_hex(16), [said("user", question)]
    result = {"type": "tool_call_response", "id": "call_0", "response": WHOLE[2][1]}
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find_order",
        "gen_ai.tool.call.id": "call_0",
        "gen_ai.tool.call.result": WHOLE[2][1],
    }
    return [
        span(trace_id, 2, chat(system, history, ASK)),
        span(trace_id, 3, tool),
        span(
            trace_id, 4, chat(system, [*history, said("assistant", ASK), said("tool", result)], WHOLE[3][1])
        ),
        span(trace_id, 1, {"gen_ai.operation.name": "invoke_agent", **(root or {})}),
    ]


def request(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def send(api, spans):
    return ok(api.post(f"{api.url}/v1/traces", json=request(spans)), 200)


def found(api, agent_id, **query):
    return api.every(f"/agents/{agent_id}/runs", "runs", **query)


def only_run(api, agent_id):
    (run,) = found(api, agent_id)
    return ok(api.get(f"/agents/{agent_id}/runs/{run['id']}"))


def spoken(run):
    return [(each["role"], each["content"]) for each in run["transcript"][1:]]
