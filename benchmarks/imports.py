"""Times a large suite through each format, and a small request that is repeated meanwhile.

An import is the whole `evaluable suite import` command, into a new agent, so that every case is stored anew.
With --reading, it prints only the processor time of reading each shape of dataset, and needs no stack.
"""

import argparse
import csv
import gc
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from domain.suites.exports import MEDIA_TYPES, export_suite
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.reading import prepare_import
from tests.stack import Api, Stack

# No model is called; naming one keeps `up` from serving its own.
NO_MODEL = {"EVALUABLE_MODEL": "unused", "OPENAI_BASE_URL": "http://127.0.0.1/v1", "OPENAI_API_KEY": "unused"}
PROMPTFOO_TEST = """\
- description: case {n}
  vars:
    question: What is the status of order {n}, which I placed last week?
  assert:
  - type: icontains
    value: order {n}
  - type: not-icontains
    value: sorry
"""
# Each shape's record of a question, its answer and a number.
DATASETS: dict[str, Callable[[str, str, int], dict[str, object]]] = {
    "questions.csv": lambda q, a, n: {"Question": q, "Expected answer": a},
    "ragas.csv": lambda q, a, n: {
        "user_input": q,
        "reference_contexts": [f"Order {n} left."],
        "reference": a,
    },
    "openai-evals.jsonl": lambda q, a, n: {"input": [{"role": "user", "content": q}], "ideal": a},
    "fine-tuning.jsonl": lambda q, a, n: {
        "messages": [{"role": "user", "content": q}, {"role": "assistant", "content": a}]
    },
    "inspect.jsonl": lambda q, a, n: {
        "id": f"q{n}",
        "input": q,
        "target": a,
        "metadata": {"topic": "orders"},
    },
    "langfuse.json": lambda q, a, n: {"id": f"q{n}", "input": {"question": q}, "expectedOutput": a},
    "deepeval.json": lambda q, a, n: {"input": q, "expected_output": a, "context": [f"Order {n} left."]},
    "pydantic-evals.json": lambda q, a, n: {
        "name": f"case {n}",
        "inputs": q,
        "expected_output": a,
        "evaluators": ["EqualsExpected"],
    },
}

Step = tuple[str, Callable[[], object]]


def suite_json(size: int) -> bytes:
    cases = [
        {
            "name": f"case {n}",
            "input": f"What is the status of order {n}, which I placed last week?",
            "must_contain": [f"order {n}"],
            "must_not_contain": ["sorry"],
            "checks": [{"type": "max_words", "value": 50}],
            "tags": ["orders"],
        }
        for n in range(size)
    ]
    return json.dumps({"cases": cases}).encode()


def dataset(name: str, size: int) -> bytes:
    question = "What is the status of order {}, which I placed last week?"
    records = [DATASETS[name](question.format(n), f"Order {n} is on its way.", n) for n in range(size)]
    if name.endswith(".csv"):
        text = io.StringIO()
        csv.writer(text).writerows([records[0], *(record.values() for record in records)])
        return text.getvalue().encode()
    return ("\n".join(map(json.dumps, records)) if name.endswith(".jsonl") else json.dumps(records)).encode()


def time_reading(size: int) -> None:
    def seconds(name: str, data: bytes) -> float:
        gc.collect()
        started = time.process_time()
        if len(prepare_import(data, ImportOptions(filename=name))[0]) != size:
            raise RuntimeError(f"Cases of {name} were lost.")
        return time.process_time() - started

    gc.disable()  # As in the service's process.
    bodies = [json.dumps(case) for case in json.loads(suite_json(size))["cases"]]
    ours = seconds("suite.csv", export_suite(bodies, "csv"))
    print(
        f"| {size:,} cases | Processor seconds | Times our CSV |\n|---|---|---|\n| our CSV | {ours:.1f} | 1 |"
    )
    for name in DATASETS:
        taken = seconds(name, dataset(name, size))
        print(f"| {name} | {taken:.1f} | {taken / ours:.2f} |", flush=True)


def steps(stack: Stack, folder: Path, size: int) -> Iterator[Step]:
    def command(*arguments: object) -> str:
        done = stack.cli("suite", *arguments)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return str(done.stdout)

    def import_file(agent_id: str, file: Path) -> None:
        if json.loads(command("import", agent_id, file))["size"] != size:
            raise RuntimeError(f"Cases of {file.name} were lost.")

    api, body = stack.http, suite_json(size)
    source = api.new_agent()
    route, headers = f"/agents/{source}/evaluation-suite", {"Content-Type": "application/json"}
    yield "PUT the suite", lambda: api.put(route, content=body, headers=headers).raise_for_status()
    yield "GET the suite", lambda: api.get(route).raise_for_status()
    for format in MEDIA_TYPES:
        file = folder / f"suite.{format}"
        yield f"export {format}", partial(command, "export", source, "--output", file)
        yield f"import {format}", partial(import_file, api.new_agent(), file)
    file = folder / "promptfooconfig.yaml"
    file.write_text("tests:\n" + "".join(PROMPTFOO_TEST.format(n=n) for n in range(size)))
    yield "import promptfoo's yaml", partial(import_file, api.new_agent(), file)
    for name in DATASETS:
        (file := folder / name).write_bytes(dataset(name, size))
        yield f"import {name}", partial(import_file, api.new_agent(), file)


def measure(work: Callable[[], object], probe: Callable[[], object]) -> tuple[float, list[float]]:
    """The seconds that the work took, and the milliseconds of each probe that was sent meanwhile."""
    latencies = []
    with ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        running = pool.submit(work)
        while not running.done():
            sent = time.perf_counter()
            probe()
            latencies.append((time.perf_counter() - sent) * 1000)
            wait([running], timeout=0.02)
        running.result()
        return time.perf_counter() - started, latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--reading", action="store_true")
    arguments = parser.parse_args()
    size = arguments.cases
    if arguments.reading:
        time_reading(size)
        return
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "data"), NO_MODEL) as stack:
        other, route = Api(stack.http.url, stack.http.token), f"/agents/{stack.http.new_agent()}/prompt"
        print(
            f"| {size:,} cases | Seconds | Other requests | Median ms | Slowest ms |\n|---|---|---|---|---|"
        )
        for name, work in steps(stack, Path(folder), size):
            seconds, latencies = measure(work, lambda: other.get(route).raise_for_status())
            median, slowest = statistics.median(latencies), max(latencies)
            print(f"| {name} | {seconds:.1f} | {len(latencies)} | {median:.0f} | {slowest:.0f} |", flush=True)


if __name__ == "__main__":
    main()
