"""Traffic of an agent with rules, and what the evolution says of it."""

import secrets
from datetime import timedelta

from services.runtime.backend import Backend
from services.traffic import traces
from tests.stack import ok
from tests.traffic import chat, said, send, span

RULES = ["Never promise a refund.", "Answer in English."]


def agent_with_rules(api, **fields):
    return api.new_agent(definition={"constraints": RULES[:1], "completion": RULES[1:]}, **fields)


def call(agent_id, version, answer="Hello.", user=None, error=None, trace_id=None, number=1):
    """A span that makes a run by itself."""
    named = {"gen_ai.agent.id": agent_id, "gen_ai.agent.version": str(version or "")}
    attributes = (
        chat("A prompt.", [said("user", "Hi.")], answer) | named | ({"user.id": user} if user else {})
    )
    return span(trace_id or secrets.token_hex(16), number, attributes, parent=99, error=error)


def steps(api, agent_id):
    return {row["version"]: row for row in ok(api.get(f"/agents/{agent_id}/evolution"))["versions"]}


def rate(api, agent_id, sent, good):
    ok(api.post(f"/agents/{agent_id}/feedback", json={"trace_id": sent["traceId"], "good": good}))


def fail_in_version_2(api, agent_id):
    sent = [call(agent_id, 1, user=f"user-{n}") for n in range(60)]
    sent += [call(agent_id, 2, user=f"user-{n}", error="Down." if n % 4 else None) for n in range(60)]
    send(api, sent)
    return sent


async def let_traces_go_quiet(stack):
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        await traces.tidy(backend, timedelta())
