"""One API process with sign-in, holding 10,000 agents and 1,000 pending proposals.

    python -m benchmarks.api [--data-dir FOLDER]

The data is written through the services, and each proposal has its workflow. A --data-dir keeps it for the
next run. The load comes from this process, on the same machine. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp
import uvloop

from domain.agents.agents import NewAgent
from domain.jobs import Origin
from domain.proposals.proposals import NewProposal
from services.access import users
from services.agents import agents
from services.proposals import proposals
from services.runtime.backend import Backend
from tests.stack import Api, Stack, ok

AGENTS, PENDING, CONNECTIONS, DECISIONS, PAGES = 10_000, 1_000, 16, 40, 50
SECONDS = 8
PROMPTS_A_SECOND, PROMPT_P99_MS, PAGE_MS, DECISION_MS = 700, 50, 50, 150
USER, NEIGHBOUR = "benchmark", "neighbour"
DEFINITION = {
    "constraints": [f"Follow rule {number} of the support handbook in every answer." for number in range(8)],
    "completion": ["The answer names the order.", "The next step is stated."],
}
PROPOSAL = NewProposal(
    problem="Too long.", change="A new purpose.", effect="Shorter.", description="Is brief."
)
LISTS = {
    "/agents": ["", "limit=1000", "cursor=200", "search=agent-77", "search=nowhere", "label=team=7"],
    "/proposals": ["", "limit=1000", "status=pending"],
    "/events": ["", "limit=1000", "after=5000", "type=run.", "agent_id=agent-7"],
    "/agents/agent-7/versions": [""],
    "/agents/agent-7/proposals": [""],
}


def _sign_in(admin: Api, subject: str) -> Api:
    """A writer in a unit of their own, so that every request pays for the check of visibility."""
    if admin.post(f"/users/{subject}/tokens").is_error:
        new = {"subject": subject, "kind": "human", "role": "writer", "org_unit_id": admin.new_unit()}
        ok(admin.post("/users", json=new))
    return Api(admin.url, ok(admin.post(f"/users/{subject}/tokens"))["token"], subject)


async def _fill(stack: Stack, user: Api) -> None:
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        async with backend.reading() as tx:
            actor = await users.actor_named(tx, USER)
        for start in range(0, AGENTS, 500):
            if user.get(f"/agents/agent-{start}").is_success:
                continue
            async with backend.transaction() as tx:
                for number in range(start, start + 500):
                    fields = {"description": "Answers customers.", "labels": {"team": str(number % 50)}}
                    await agents.create(
                        tx, actor, NewAgent(name=f"Agent {number}", definition=DEFINITION, **fields)
                    )
        filed = user.every("/proposals", "proposals")
        missing = PENDING + DECISIONS - sum(each["status"] == "pending" for each in filed)
        for number in range(len(filed), len(filed) + missing):
            async with backend.transaction() as tx:
                await proposals.file(tx, actor, f"agent-{number}", PROPOSAL, Origin())
        # A workflow that has its proposal has nothing more to do, so the machine is quiet after the last.
        newest = ok(user.get("/proposals?limit=1"))["proposals"][0]["workflow_id"]
        while missing and (await backend.temporal.get_workflow_handle(newest).describe()).history_length < 10:
            await asyncio.sleep(0.2)


async def _timed(request: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> float:
    began = time.perf_counter()
    await (await request()).read()
    return (time.perf_counter() - began) * 1000


def _session(user: Api) -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {user.token}"}
    return aiohttp.ClientSession(f"{user.url}/v1/workspace/", headers=headers, raise_for_status=True)


async def _prompts(user: Api, seconds: float) -> tuple[float, list[float]]:
    choices, times = random.Random(1), []
    async with _session(user) as http:

        async def connection() -> None:
            while time.perf_counter() - began < seconds:
                times.append(
                    await _timed(lambda: http.get(f"agents/agent-{choices.randrange(AGENTS)}/prompt"))
                )

        began = time.perf_counter()
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return len(times) / (time.perf_counter() - began), times


async def _one_by_one(user: Api, method: str, routes: list[str]) -> list[float]:
    async with _session(user) as http:
        return [await _timed(lambda route=route: http.request(method, route[1:])) for route in routes]


def _report(what: str, times: list[float], worst: float, target: float) -> bool:
    verdict = "" if worst < target else f"  MISSES {target} ms"
    print(f"{what:52} {len(times):6} {statistics.median(times):8.1f} {worst:8.1f}{verdict}")
    return worst < target


async def _measure(user: Api, neighbour: Api) -> bool:
    await _prompts(user, 1)
    rate, times = await _prompts(user, SECONDS)
    print(f"{'':52} {'count':>6} {'median':>8} {'worst':>8} (ms; p99 for /prompt)")
    p99 = statistics.quantiles(times, n=100)[98]
    met = [rate >= PROMPTS_A_SECOND, _report(f"/prompt, {rate:.0f} a second", times, p99, PROMPT_P99_MS)]
    # The neighbour sees none of the data, so each of their lists passes over all of it.
    queries = [f"{route}?{query}".rstrip("?") for route in LISTS for query in LISTS[route]]
    for who, routes in (user, queries), (neighbour, ["/agents", "/proposals", "/events"]):
        for route in routes:
            times = (await _one_by_one(who, "GET", [route] * (PAGES + 1)))[1:]
            met.append(_report(f"{route} as {who.subject}", times, max(times), PAGE_MS))
    pending = user.every("/proposals", "proposals", status="pending")[-DECISIONS:]
    routes = [f"/agents/{each['agent_id']}/proposals/{each['id']}/apply" for each in pending]
    times = await _one_by_one(user, "POST", routes)
    return all([*met, _report(f"apply, {PENDING} more pending", times, max(times), DECISION_MS)])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--fill-only", action="store_true", help="Write the data, and time nothing.")
    options = parser.parse_args()
    # No agent has a suite, so the model is never called.
    env = {"EVALUABLE_MODEL": "unused", "OPENAI_BASE_URL": "http://unused.invalid/v1"}
    with tempfile.TemporaryDirectory() as passing, Stack(options.data_dir or passing, env) as stack:
        user, neighbour = _sign_in(stack.http, USER), _sign_in(stack.http, NEIGHBOUR)
        uvloop.run(_fill(stack, user))
        return options.fill_only or uvloop.run(_measure(user, neighbour))


if __name__ == "__main__":
    sys.exit(not main())
