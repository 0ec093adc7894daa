"""How long GET /evolution takes for 500 versions, 2,000 evaluations and a comparison for each step.

    python -m benchmarks.evolution

Versions and comparisons go through a real stack. Evaluations are written through the services with no model
calls, as the route never reads answers. Exits with 1 if the slowest request takes over 200 ms.
"""

import asyncio
import statistics
import sys
import tempfile
import time

from sqlalchemy import event

from domain.access.actors import UNNAMED
from domain.agents.definitions import ModelSettings
from domain.evaluations.evaluations import EvaluationOptions
from services.access import users
from services.agents import agents, variants
from services.evaluations import evaluations, samples
from services.runtime.backend import Backend
from services.suites import suites
from services.verdicts import confirmation
from store.monitoring import totals
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Stack, cases, eventually, ok
from tests.upgrade.snapshot import psql

VERSIONS, EVALUATIONS_EACH, REQUESTS = 500, 4, 50
TARGET_SECONDS = 0.2
MODEL = ModelSettings(provider="default", model=DEFAULT_MODEL)


async def _record_evaluations(backend, agent_id):
    async with backend.transaction() as tx:
        variant = await variants.numbered(tx, await agents.find(tx, UNNAMED, agent_id), 0)
        suite = await suites.summary(tx, UNNAMED, agent_id)
        for _ in range(EVALUATIONS_EACH):
            evaluation = await evaluations.create(
                tx,
                evaluations.lifecycle.identity(UNNAMED, variant.agent_id),
                variant,
                suite,
                "version",
                EvaluationOptions(),
            )
            await samples.pin_models(tx, evaluation, variant, MODEL)
            loaded = await samples.load(tx, await samples.plan(tx, evaluation), range(suite.size))
            passes = [result.model_copy(update={"status": "passed"}) for _, result in loaded]
            await samples.save(tx, evaluation.id, passes)
            evaluation = await evaluations.end(tx, evaluation.id, "completed")
        await confirmation.confirm(tx, evaluation)


async def _make_history(stack):
    agent_id = stack.http.new_agent(cases(5), **MODEL.model_dump())
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        for version in range(1, VERSIONS + 1):
            if version > 1:
                rules = [f"Follow rule {version + n} of the handbook. " * 4 for n in range(10)]
                stack.http.edit(agent_id, definition={"constraints": rules})
            await _record_evaluations(backend, agent_id)
    return agent_id


async def _print_plan(stack, token, agent_id):
    addresses, sent = (stack.client["database_url"], stack.client["temporal_address"]), []
    async with Backend.connect(*addresses) as backend, backend.reading() as tx:
        actor = await users.authenticate(tx, token)
        event.listen(tx.sync_connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
        await totals.by_version(tx, actor, agent_id)
        statement, values = sent[-1]
        plan = await tx.exec_driver_sql(f"EXPLAIN (ANALYZE, BUFFERS OFF, COSTS OFF) {statement}", values)
        print("\n".join(f"    {line[:150]}" for line in plan.scalars()))


def time_with_runs(stack, count, with_plans):
    """Of the one agent that `run_search` has given runs of ten versions. See traffic.py."""
    api, began = stack.http, time.perf_counter()
    [agent_id] = [each["id"] for each in api.every("/agents", "agents")]
    for version in range(2, 11):
        api.edit(agent_id, description=f"Version {version}.")
    # The runs were stored far faster than traffic can come, so the worker may be behind.
    waiting = "--command=SELECT count(*) FROM run_changes"
    eventually(lambda: not int(asyncio.run(psql(stack.client["database_url"], waiting))), 600)
    print(f"The worker had caught up after {time.perf_counter() - began:.0f} s more")
    reader, waits = api.new_user("reader", org_unit_id=api.new_unit()), []
    for _ in range(REQUESTS):
        began = time.perf_counter()
        rows = ok(reader.get(f"/agents/{agent_id}/evolution"))["versions"]
        waits.append(time.perf_counter() - began)
    counted, median = sum(row["runs"]["total"] for row in rows), statistics.median(waits)
    print(f"Evolution: {counted} runs, median {median * 1000:.0f} ms, slowest {max(waits) * 1000:.0f} ms")
    if with_plans:
        asyncio.run(_print_plan(stack, reader.token, agent_id))
    return counted == count and median < TARGET_SECONDS


def main():
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "none"}
        with Stack(folder, env) as stack:
            route = f"/agents/{asyncio.run(_make_history(stack))}/evolution"

            def verdicts():
                return sum(step["verdict"] is not None for step in ok(stack.http.get(route))["versions"])

            eventually(lambda: verdicts() == VERSIONS - 1)
            seconds = []
            for _ in range(REQUESTS):
                began = time.perf_counter()
                stack.http.get(route).raise_for_status()
                seconds.append(time.perf_counter() - began)
    print(
        f"{VERSIONS} versions, {VERSIONS * EVALUATIONS_EACH} evaluations, {REQUESTS} requests: "
        f"median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f} ms"
    )
    return max(seconds) > TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
