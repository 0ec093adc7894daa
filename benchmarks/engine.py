"""Times Evaluable and its peers on the same cases, against the same scripted model.

Prints each measurement as it ends, then a Markdown table of medians.
"""

import argparse
import asyncio
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.outcome import Outcome
from benchmarks.peers.install import VERSIONS, install
from benchmarks.peers.isolation import isolated, restart_isolated
from benchmarks.peers.run import run_peer
from benchmarks.provider import Provider, running_provider
from benchmarks.scenarios import SCENARIOS, Scenario, passes
from stack.programs import program

EVALUABLE, THROUGH_A_TARGET = "evaluable", "evaluable-target"
WARM_UP = SCENARIOS["E"]

Runner = Callable[[Scenario, str], Outcome]
Figures = dict[str, float]


@contextmanager
def start(tool: str, folder: Path, provider: Provider, workers: int) -> Iterator[Runner]:
    if tool in VERSIONS:
        yield partial(run_peer, tool, folder, provider.base_url)
        return
    from benchmarks.evaluable import run_evaluable
    from tests.stack import Stack

    env = {
        "EVALUABLE_MODEL": provider.add_model(WARM_UP),
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "unused",
    }
    with Stack(folder, env=env) as stack, ExitStack() as more:
        for _ in range(workers - 1):
            more.enter_context(stack.another_worker())
        yield partial(run_evaluable, stack, target=provider.base_url if tool == THROUGH_A_TARGET else None)


def measure(run: Runner, scenario: Scenario, provider: Provider) -> Figures:
    model = provider.add_model(scenario)
    outcome = run(scenario, model)
    report = provider.report(model)
    graded = outcome.passed + outcome.failed
    right = sum(map(passes, range(scenario.cases)))
    if not 0 < graded <= report.answered or outcome.passed > right or outcome.failed > scenario.cases - right:
        raise RuntimeError(f"The tool's totals do not fit the model's answers: {outcome}, {report}")
    return {
        "seconds": outcome.seconds,
        "span": report.span,
        "limit": report.limit,
        "lost": scenario.cases - graded,
        "refused %": 100 * report.refused / report.requests,
    } | outcome.resources


def show(column: str, value: float) -> str:
    return f"{value:.2f}" if column in ("seconds", "span", "limit") else f"{round(value, 1):g}"


def table(results: dict[tuple[str, str], list[Figures]]) -> str:
    columns = list(dict.fromkeys(column for runs in results.values() for column in runs[0]))
    rows = [["scenario", "tool", *columns], ["---", "---", *["---:"] * len(columns)]]
    for names, runs in results.items():
        medians = {column: show(column, statistics.median(run[column] for run in runs)) for column in runs[0]}
        rows.append([*names, *(medians.get(column, "") for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def benchmark(tools: list[str], scenarios: dict[str, Scenario], workers: int) -> None:
    results: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, running_provider() as provider, ExitStack() as started:
        runners = {
            tool: started.enter_context(start(tool, Path(folder, tool), provider, workers)) for tool in tools
        }
        for run in runners.values():
            measure(run, WARM_UP, provider)  # a first run pays for migrations and cold files
        for name, scenario in scenarios.items():
            # Tools take turns, so that a slow spell of the machine falls on all of them.
            taking_part = [tool for tool in tools if tool not in VERSIONS or scenario.is_for(tool)]
            for tool in taking_part * scenario.runs:
                figures = measure(runners[tool], scenario, provider)
                results[name, tool].append(figures)
                line = ", ".join(f"{column} {show(column, value)}" for column, value in figures.items())
                print(f"{name}, {tool}: {line}", flush=True)
    print(f"\n{table(results)}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    tools = [EVALUABLE, *VERSIONS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=[*tools, THROUGH_A_TARGET], default=tools)
    parser.add_argument("--scenarios", nargs="+", choices=list(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--runs", type=positive, help="of each scenario; most have 3")
    parser.add_argument("--workers", type=positive, default=1, help="of Evaluable")
    parser.add_argument("--cases", type=positive, help="replaces each scenario's count, for a quick look")
    args = parser.parse_args()

    peers = [tool for tool in args.tools if tool in VERSIONS]
    if not isolated():
        for peer in peers:
            install(peer)
        if peers != args.tools:
            for name in ("postgres", "temporal"):
                asyncio.run(program(name))
        restart_isolated()

    for peer in peers:
        print(peer, VERSIONS[peer], flush=True)
    changes = {name: value for name in ("cases", "runs") if (value := getattr(args, name))}
    benchmark(
        args.tools, {name: replace(SCENARIOS[name], **changes) for name in args.scenarios}, args.workers
    )


if __name__ == "__main__":
    main()
