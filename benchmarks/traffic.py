"""Scenario G: how fast traces become runs, beside MLflow. With --search, searches and the evolution.

    python -m benchmarks.traffic
    python -m benchmarks.traffic --search 1000000

One sender posts 2,048 traces of 4 spans and about 4 KB of text, as protobuf in batches of 512 spans. The
clock stops when every trace can be read. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import random
import secrets
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path

import httpx2
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.evaluable import _cpu_seconds
from benchmarks.evolution import time_with_runs
from benchmarks.peers.install import install
from benchmarks.peers.isolation import isolated, restart_isolated
from benchmarks.peers.with_mlflow import running_mlflow
from benchmarks.run_search import time_searches
from stack.programs import program
from tests.stack import Api, Stack, eventually, ok
from tests.traffic import chat, said
from tests.upgrade.snapshot import psql

TRACES, TRACES_IN_A_BATCH, SPANS_IN_A_TRACE = 2048, 128, 4
AGENTS, VERSIONS_EACH = 20, 5
TIMES_MLFLOW, PROMPT_MS = 3, 50

_random = random.Random(0)
_WORDS = ["".join(_random.choices("etaoinshrdlucmfw", k=_random.randint(2, 8))) for _ in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def _text(characters):
    return " ".join(_random.choices(_WORDS, cum_weights=_ZIPF, k=characters // 6)) + "."


def _trace(prompt):
    """The root, two model calls and a tool. The agent has to be recognised by its prompt."""
    system, result = prompt.replace("{{customer}}", secrets.token_hex(4)), _text(400)
    asked = {"type": "tool_call", "id": "call_0", "name": "find_order", "arguments": {"number": 7}}
    told = {"type": "tool_call_response", "id": "call_0", "response": result}
    history = [said("user", _text(300))]
    tool = {"gen_ai.tool.name": "find_order", "gen_ai.tool.call.id": "call_0"}
    return [
        {"gen_ai.operation.name": "invoke_agent", "user.id": f"user-{_random.randrange(10_000)}"},
        chat(system, history, asked),
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": result, **tool},
        chat(system, [*history, said("assistant", asked), said("tool", told)], _text(500)),
    ]


def _batch(prompts):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for _ in range(TRACES_IN_A_BATCH):
        trace_id, root_id, now = secrets.token_bytes(16), secrets.token_bytes(8), time.time_ns()
        for number, attributes in enumerate(_trace(_random.choice(prompts))):
            span = spans.add(
                trace_id=trace_id,
                span_id=secrets.token_bytes(8) if number else root_id,
                parent_span_id=root_id if number else b"",
                name=attributes["gen_ai.operation.name"],
                start_time_unix_nano=now + number * 10**8,
                end_time_unix_nano=now + (number + 1 if number else SPANS_IN_A_TRACE) * 10**8,
            )
            for key, value in attributes.items():
                kind = "int_value" if isinstance(value, int) else "string_value"
                span.attributes.add(key=key, value={kind: value})
    return request.SerializeToString()


def _create_agents(api):
    """The id of one, and the prompts of all their versions."""
    prompts = []
    for _ in range(AGENTS):
        base = f"You are talking to {{{{customer}}}}. {_text(700)}"
        prompts += [f"{base}\n- {_text(100)}" for _ in range(VERSIONS_EACH)]
        first, *later = ({"prompt_override": each} for each in prompts[-VERSIONS_EACH:])
        agent_id = api.new_agent(definition=first, variables=["customer"])
        for definition in later:
            api.edit(agent_id, definition=definition)
    return agent_id, prompts


class Receiver:
    def __init__(self, url, headers, processes, database_url, count_query):
        headers = headers | {"Content-Type": "application/x-protobuf"}
        self._http = httpx2.Client(base_url=url, headers=headers, timeout=300, trust_env=False)
        self._processes, self._database_url, self._count_query = processes, database_url, count_query

    def _stored(self):
        return int(asyncio.run(psql(self._database_url, f"--command={self._count_query}")))

    def measure(self, batches, *, stores_first):
        traces = len(batches) * TRACES_IN_A_BATCH
        due = self._stored() + traces
        before = {name: _cpu_seconds(psutil.Process(pid)) for name, pid in self._processes.items()}
        began = time.perf_counter()
        for body in batches:
            self._http.post("/v1/traces", content=body).raise_for_status()
        seconds = time.perf_counter() - began
        if self._stored() != due:
            if stores_first:
                raise RuntimeError("Spans were acknowledged and not stored.")
            eventually(lambda: self._stored() == due, 300)
            seconds = time.perf_counter() - began
        return {"spans a second": traces * SPANS_IN_A_TRACE / seconds} | {
            f"{name} CPU s": _cpu_seconds(psutil.Process(pid)) - before[name]
            for name, pid in self._processes.items()
        }


def _beside_prompt_reads(api, agent_id, measure):
    done, waits = threading.Event(), []

    def read():
        with Api(api.url, api.token) as own:
            while not done.wait(0.01):
                began = time.perf_counter()
                ok(own.get(f"/agents/{agent_id}/prompt"))
                waits.append((time.perf_counter() - began) * 1000)

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            figures = measure()
        finally:
            done.set()
        reading.result()
    return figures | {"/prompt p99 ms": statistics.quantiles(waits, n=100, method="inclusive")[98]}


def time_intake(stack, folder, runs, with_mlflow):
    api, database, postgres = stack.http, stack.client["database_url"], {"postgres": stack.pid("postgres")}
    agent_id, prompts = _create_agents(api)
    whole = (
        "SELECT count(*) FROM runs JOIN transcript_entries ON run_id = id WHERE position = 4 AND turns = 2"
    )
    token = {"Authorization": f"Bearer {api.token}"}
    ours = Receiver(api.url, token, {"server": stack.pid("api")} | postgres, database, whole)
    tools = {
        "evaluable": lambda batches: _beside_prompt_reads(
            api, agent_id, lambda: ours.measure(batches, stores_first=True)
        )
    }
    results = defaultdict(list)
    with ExitStack() as started:
        if with_mlflow:
            asyncio.run(psql(database, "--command=CREATE DATABASE mlflow"))
            own = database.replace("/evaluable?", "/mlflow?")
            url, pid = started.enter_context(running_mlflow(folder / "mlflow", own))
            count = f"SELECT count(*) / {SPANS_IN_A_TRACE} FROM spans"
            peer = Receiver(url, {"x-mlflow-experiment-id": "0"}, {"server": pid} | postgres, own, count)
            tools["mlflow"] = lambda batches: peer.measure(batches, stores_first=False)
        for measure in tools.values():
            measure([_batch(prompts), _batch(prompts)])  # a first request pays for imports and cold files
        for _ in range(runs):
            batches = [_batch(prompts) for _ in range(TRACES // TRACES_IN_A_BATCH)]
            for tool, measure in tools.items():
                results[tool].append(figures := measure(batches))
                print(f"G, {tool}: {json.dumps({k: round(v, 2) for k, v in figures.items()})}", flush=True)

    def median(tool, figure):
        return statistics.median(each[figure] for each in results[tool])

    speed, wait = median("evaluable", "spans a second"), median("evaluable", "/prompt p99 ms")
    print(f"Medians: {speed:.0f} spans a second, /prompt {wait:.0f} ms at p99")
    if with_mlflow:
        print(f"That is {(ratio := speed / median('mlflow', 'spans a second')):.1f} times MLflow")
    return wait < PROMPT_MS and (not with_mlflow or ratio >= TIMES_MLFLOW)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how often to measure")
    parser.add_argument("--alone", action="store_true", help="without MLflow")
    parser.add_argument("--search", type=int, metavar="RUNS", help="time reads among so many runs instead")
    parser.add_argument("--plans", action="store_true", help="with --search, print each query's plan")
    args = parser.parse_args()
    if not (args.search or args.alone or isolated()):
        install("mlflow")
        for name in ("postgres", "temporal"):
            asyncio.run(program(name))
        restart_isolated()
    env = {"EVALUABLE_MODEL": "unused", "OPENAI_BASE_URL": "http://127.0.0.1/v1", "OPENAI_API_KEY": "unused"}
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "stack"), env) as stack:
        if args.search:
            are_found = time_searches(stack, args.search, args.plans)
            return not (time_with_runs(stack, args.search, args.plans) and are_found)
        return not time_intake(stack, Path(folder), args.runs, not args.alone)


if __name__ == "__main__":
    sys.exit(main())
