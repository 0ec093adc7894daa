"""While processes are being replaced, each meets records that a newer release wrote."""

import json
import threading

import asyncpg
from temporalio.api.common.v1 import Payload

from domain.evaluations.evaluations import Evaluation
from services.runtime.temporal import DATA_CONVERTER
from tests.runs import ended, playing, start
from tests.stack import cases, eventually, ok


async def add_unknown_key(stack, table, record_id, column, *path):
    connection = await asyncpg.connect(stack.client["database_url"])
    query = f"UPDATE {table} SET {column} = jsonb_set({column}::jsonb, $2, '1') WHERE id = $1"
    assert await connection.execute(query, record_id, [*path, "of_a_later_release"]) == "UPDATE 1"
    await connection.close()


async def test_work_goes_on_with_settings_that_the_worker_does_not_know(stack, api, model):
    go_on = threading.Event()
    name = model.script(playing(go_on, answer="word-0."))
    agent_id = api.new_agent(cases(1), model=name)
    route, run = api.start_evaluation(agent_id), start(api, agent_id)
    eventually(lambda: len(model.calls[name]) == 2)
    evaluation = ok(api.get(route))
    await add_unknown_key(stack, "evaluations", evaluation["id"], "judge")
    await add_unknown_key(stack, "evaluations", evaluation["id"], "variant", "capabilities")
    await add_unknown_key(stack, "runs", run["id"], "variant", "capabilities")
    await add_unknown_key(stack, "agents", agent_id, "definition")
    go_on.set()

    temporal = await stack.temporal()
    assert (await temporal.get_workflow_handle(evaluation["workflow_id"]).result())["passed"] == 1
    assert (await temporal.get_workflow_handle(run["workflow_id"]).result())["status"] == "completed"
    assert ended(api, run)["answer"] == "word-0."
    assert api.evaluate(agent_id)["status"] == "completed"


def test_a_workflow_reads_a_newer_workers_result(api):
    written = api.evaluate(api.new_agent(cases(1)))
    written["judge"]["of_a_later_release"] = 1
    payload = Payload(metadata={"encoding": b"json/plain"}, data=json.dumps(written).encode())
    assert DATA_CONVERTER.payload_converter.from_payload(payload, Evaluation).passed == 1
