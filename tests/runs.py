"""Shorthands for tests of runs."""

import asyncio
import threading

from domain.agents.definitions import CAPABILITIES
from domain.base import new_id
from tests.scripted_model import tool_calls
from tests.stack import ok


def turn_of(call):
    return sum(message["role"] == "assistant" for message in call.body["messages"])


def playing(*turns, answer="Done."):
    """A script with a tool call, or a list of them, for each turn. An event holds the next turn back."""
    steps, gate = [], None
    for turn in [*turns, answer]:
        if isinstance(turn, threading.Event):
            gate = turn
        else:
            steps.append((gate, turn))
            gate = None

    async def play(call):
        gate, step = steps[turn_of(call)]
        while gate and not gate.is_set():
            await asyncio.sleep(0.01)
        return step if isinstance(step, str) else tool_calls(*(step if isinstance(step, list) else [step]))

    return play


def shell(script):
    return "run_command", {"command": ["sh", "-c", script]}


def offered(call):
    return {tool["function"]["name"] for tool in call.body.get("tools", [])}


def agent_with(api, model_name, prompt_override="", capabilities=None, **fields):
    """Every capability is on, but for those given."""
    switches = dict.fromkeys(CAPABILITIES, True) | (capabilities or {})
    definition = {"capabilities": switches, "prompt_override": prompt_override}
    return api.new_agent(
        model=model_name, definition=definition, **{"sandbox_profile": "privileged"} | fields
    )


def register(api, folder, **fields):
    """Makes the folder a workspace, and returns its name."""
    folder.mkdir(exist_ok=True)
    return ok(api.post("/workspaces", json={"name": new_id(), "path": str(folder), **fields}))["name"]


def start(api, agent_id, **request):
    return ok(api.post(f"/agents/{agent_id}/runs", json={"prompt": "Go.", **request}))


def route(run):
    return f"/agents/{run['agent_id']}/runs/{run['id']}"


def ended(api, run):
    run = ok(api.get(route(run), params={"wait": 120}))
    assert run["status"] != "running"
    return run


def finished(api, agent_id, **request):
    return ended(api, start(api, agent_id, **request))


def results(run):
    return [entry for entry in run["transcript"] if entry["role"] == "tool"]


def statuses(run):
    return [entry["status"] for entry in results(run)]
