"""What an edit of a large suite stores, and how long its history takes to write and to read."""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable

from sqlalchemy import text

from benchmarks.imports import NO_MODEL
from domain.access.actors import UNNAMED
from domain.suites.cases import Case
from domain.suites.history import DiffQuery
from domain.suites.suites import prepare
from services.runtime.backend import Backend, Tx
from services.suites import applying, history, suites
from store.suites import suites as suite_store
from tests.stack import Stack, cases

EDITS = 20
_BYTES = text("""
    SELECT (SELECT sum(pg_column_size(t.*)) FROM cases t)
         + (SELECT sum(pg_column_size(t.*)) FROM suite_chunks t)
         + (SELECT sum(pg_column_size(t.*)) FROM suite_revisions t)
         + (SELECT sum(pg_column_size(t.*)) FROM suite_history t)
""")


async def measure(stack: Stack, size: int) -> None:
    agent_id = stack.http.new_agent()
    first, second = (prepare([Case(**each) for each in cases(size, tags=[tag])]) for tag in "ab")
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:

        async def step(name: str, work: Callable[[Tx], Awaitable[object]], times: int = 1) -> None:
            seconds = []
            for _ in range(times):
                started = time.perf_counter()
                async with backend.transaction() as tx:
                    await work(tx)
                seconds.append(time.perf_counter() - started)
            print(f"| {name} | {statistics.median(seconds) * 1000:,.0f} ms |", flush=True)

        async def edit(tx: Tx) -> None:
            case = Case(input="Edited.", must_contain=["x"])
            await suites.put_case(tx, UNNAMED, agent_id, case, next(to_edit).name)

        print(f"| {size:,} cases | |\n|---|---:|")
        await step("save them", lambda tx: suites.replace_cases(tx, UNNAMED, agent_id, first))
        async with backend.reading() as tx:
            suite, before = await suites.summary(tx, UNNAMED, agent_id), await tx.scalar(_BYTES)
        await step("read the ids", lambda tx: suite_store.case_ids(tx, agent_id, suite.revision), 9)
        to_edit = iter(first[:: size // EDITS])
        await step("edit one", edit, EDITS)
        async with backend.reading() as tx:
            stored = (await tx.scalar(_BYTES) - before) / EDITS
        print(f"| stored for an edit, on average | {stored:,.0f} bytes |")
        await step("dry run of changing all", lambda tx: suites.change_to(tx, suite, second))
        await step("change all", lambda tx: suites.replace_cases(tx, UNNAMED, agent_id, second))
        await step(
            "a page of that diff", lambda tx: history.diff(tx, UNNAMED, agent_id, "current", DiffQuery())
        )
        await step("restore the first", lambda tx: history.restore(tx, UNNAMED, agent_id, "1"))
        await step(
            "apply them unchanged", lambda tx: applying.apply_file(tx, UNNAMED, agent_id, first, False)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    with tempfile.TemporaryDirectory() as folder, Stack(folder, NO_MODEL) as stack:
        asyncio.run(measure(stack, parser.parse_args().cases))


if __name__ == "__main__":
    main()
