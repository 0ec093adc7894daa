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

from domain.access.actors import UNNAMED
from domain.agents.definitions import ModelSettings
from domain.evaluations.evaluations import EvaluationOptions
from services.agents import agents, variants
from services.evaluations import evaluations, samples
from services.runtime.backend import Backend
from services.suites import suites
from services.verdicts import confirmation
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Stack, cases, eventually, ok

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
