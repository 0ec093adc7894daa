"""What a run's turn costs, whether 100 runs at once finish, and GET /evolution with 100,000 runs.

    python -m benchmarks.runs [turns] [concurrent] [evolution]

The model answers at once, so a turn's time is ours: from one request reaching the model to the next, with a
tool call between them. The 100,000 runs are copies of a real one, made in SQL.
Exits with 1 on a missed target.
"""

import asyncio
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import asyncpg

from store.runs.runs import runs
from tests.runs import ended, finished, playing, register, shell, start, statuses
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Stack, ok

TURNS, TURN_TARGET_MS = 100, 60
CONCURRENT_RUNS = 100
STORED_RUNS, VERSIONS, REQUESTS, EVOLUTION_TARGET_MS = 100_000, 50, 50, 200
TOOLS = {
    "read_file": ("read_file", {"path": "given"}),
    "write_file": ("write_file", {"path": "written", "content": "text " * 200}),
    "run_command": ("run_command", {"command": ["true"]}),
}


def time_turns(stack, model, folder):
    workspace, medians = register(stack.http, folder), []
    (folder / "given").write_text("text " * 200)
    finished(stack.http, stack.http.new_agent())
    for name, call in TOOLS.items():
        arrivals, play = [], playing(*[call] * (TURNS - 1))

        def answer(request, arrivals=arrivals, play=play):
            arrivals.append(time.perf_counter() * 1000)
            return play(request)

        agent = stack.http.new_agent(model=model.script(answer), max_turns=TURNS)
        assert statuses(finished(stack.http, agent, workspace=workspace)) == ["ok"] * (TURNS - 1)
        turns = [after - before for before, after in pairwise(arrivals)]
        medians.append(statistics.median(turns))
        slow = statistics.quantiles(turns, n=20)[-1]
        print(f"A turn with {name}: median {medians[-1]:.0f} ms, 95th percentile {slow:.0f} ms")
    return max(medians) < TURN_TARGET_MS


def run_concurrently(stack, model, _folder):
    """No run gets an answer before all have started, so they really are under way at once."""
    all_started = threading.Event()
    name = model.script(playing(all_started, TOOLS["write_file"], shell("wc -c written"), ("list_files", {})))
    agent, began = stack.http.new_agent(model=name), time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        started = list(pool.map(lambda _: start(stack.http, agent), range(CONCURRENT_RUNS)))
    all_started.set()
    done = [ended(stack.http, run) for run in started]
    good = sum(run["status"] == "completed" and statuses(run) == ["ok"] * 3 for run in done)
    seconds = time.perf_counter() - began
    print(f"{good} of {CONCURRENT_RUNS} concurrent runs of 4 turns completed in {seconds:.1f} s")
    return good == CONCURRENT_RUNS


async def _copy_run(database_url, run_id):
    varied = {
        "id": "id || n",
        "agent_version": f"1 + n % {VERSIONS}",
        "status": "CASE WHEN n % 7 = 0 THEN 'failed' ELSE 'completed' END",
        "turns": "1 + n % 9",
    }
    columns = [name for name in runs.c.keys() if name != "seq"]  # noqa: SIM118
    values = ", ".join(varied.get(name, name) for name in columns)
    connection = await asyncpg.connect(database_url)
    copies = f"SELECT {values} FROM runs, generate_series(2, $2) n WHERE id = $1"
    await connection.execute(f"INSERT INTO runs ({', '.join(columns)}) {copies}", run_id, STORED_RUNS)
    await connection.close()


def time_evolution(stack, _model, _folder):
    agent = stack.http.new_agent()
    for version in range(2, VERSIONS + 1):
        stack.http.edit(agent, definition={"constraints": [f"Follow rule {version}."]})
    asyncio.run(_copy_run(stack.client["database_url"], finished(stack.http, agent)["id"]))
    times = []
    with stack.http.new_user("reader", org_unit_id=stack.http.new_unit()) as reader:
        for _ in range(REQUESTS):
            began = time.perf_counter()
            steps = ok(reader.get(f"/agents/{agent}/evolution"))["versions"]
            times.append((time.perf_counter() - began) * 1000)
    assert sum(step["runs"]["total"] for step in steps) == STORED_RUNS
    median = statistics.median(times)
    print(f"The evolution with {STORED_RUNS} runs: median {median:.0f} ms, slowest {max(times):.0f} ms")
    return max(times) <= EVOLUTION_TARGET_MS


PARTS = {"turns": time_turns, "concurrent": run_concurrently, "evolution": time_evolution}


def main():
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "none"}
        with Stack(Path(folder, "data"), env) as stack:
            met = [PARTS[part](stack, model, Path(folder, part)) for part in sys.argv[1:] or PARTS]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
