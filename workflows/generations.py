"""A generation asks for one case at a time, so that a failure loses no other."""

import asyncio
from collections.abc import Iterator

from temporalio import workflow

from domain.suites.generations import (
    BEGIN_GENERATION,
    CANCEL_GENERATION,
    END_GENERATION,
    GENERATE_CASES,
    TRIES_PER_CASE,
    WRITE_CASE,
    Attempt,
    GenerateCasesInput,
    Generation,
)
from workflows.common import execute, label, recording_cancellation

# Few, as a request can be told to avoid only the cases that were finished before it.
_AT_ONCE = 4
_MISSES_IN_A_ROW = 24


@workflow.defn(name=GENERATE_CASES)
class GenerateCases:
    def __init__(self) -> None:
        self._misses, self._is_hopeless = 0, False

    @workflow.run
    async def run(self, request: GenerateCasesInput) -> Generation:
        plan = await execute(BEGIN_GENERATION, request, "Record the request")
        label(request.agent_id, plan.agent_version)
        workflow.set_current_details(f"Writing {plan.count} cases.")
        numbers = iter(range(plan.count))
        async with recording_cancellation(CANCEL_GENERATION, plan.generation_id):
            await asyncio.gather(*(self._write(plan.generation_id, numbers) for _ in range(_AT_ONCE)))
            ended = await execute(END_GENERATION, plan.generation_id, "Record the end")
        workflow.set_current_details(f"Wrote {ended.written} of {ended.count} cases.")
        return ended

    async def _write(self, generation_id: str, numbers: Iterator[int]) -> None:
        for number in numbers:
            for tries in range(TRIES_PER_CASE):
                if self._is_hopeless:
                    return
                attempt = Attempt(generation_id=generation_id, number=number, earlier_tries=tries)
                outcome = await execute(WRITE_CASE, attempt, f"Write case {number + 1}")
                self._misses = 0 if outcome == "written" else self._misses + 1
                self._is_hopeless |= outcome == "hopeless" or self._misses >= _MISSES_IN_A_ROW
                if outcome == "written":
                    break
