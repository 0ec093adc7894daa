"""`python` checks: the user's own functions, in a sandbox that holds Python and nothing else."""

import asyncio
import glob
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from activities.graders import python_runner
from activities.seams import Context, Grader
from activities.tools.sandbox import Sandbox
from domain import limits
from domain.base import clip, storable
from domain.errors import Invalid
from domain.evaluations.excerpts import as_data
from domain.evaluations.results import Answer, Output, Result
from domain.runs.tools import RunCommand
from domain.suites.cases import Case
from domain.suites.checks import CheckResult, check_result

_SECONDS = 10
_MEMORY_BYTES = 512 * limits.MIB
# The worker's own Python, which is sure to exist and is the one that accepted the source.
_PYTHON = f"{sys.base_prefix}/bin/python{sysconfig.get_python_version()}"
_LIBRARIES = {f"{root}/{name}" for root in ("", "/usr", sys.base_prefix) for name in ("lib", "lib64")}
_VISIBLE = [*map(glob.escape, sorted({_PYTHON, *_LIBRARIES})), "/etc/ld.so.cache", "/usr/share/zoneinfo"]
_OUTCOMES = TypeAdapter(list[tuple[bool | None, str]])


class PythonGrader(Grader):
    types = frozenset({"python"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # More at once would only make each slower, and their limit is on the clock.
        self._sandboxes = asyncio.Semaphore(os.cpu_count() or 1)

    def is_due(self, case: Case, result: Result) -> bool:
        return bool(case.checks_of("python")) and not result.defect

    async def grade(self, case: Case, output: Output) -> Result:
        async with self._sandboxes:
            checked = await run_python_checks(case, output.result, self.context.folders.private)
        return output.result.with_checks(checked)


async def run_python_checks(
    case: Case, answer: Answer, private: Sequence[Path], seconds: float = _SECONDS
) -> list[CheckResult]:
    """One sandbox for all of a case's, and a new one for each answer, so that none can affect the next."""
    checks = case.checks_of("python")
    call = RunCommand(command=[_PYTHON, "-I", "-S", "run.py", "job.json"], timeout_seconds=seconds)
    with TemporaryDirectory(prefix="evaluable-check-") as name:
        await asyncio.to_thread(_write_job, folder := Path(name), case, answer)
        sandbox = Sandbox(folder, hidden=private, system_paths=_VISIBLE, memory_bytes=_MEMORY_BYTES)
        ran = await sandbox.run(call)
    ending, _, report = ran.content.partition("\n")
    try:
        outcomes = _OUTCOMES.validate_json(report)
    except ValidationError:
        outcomes = []
    faults = [reason for holds, reason in outcomes if holds is None]
    if faults or ran.status != "ok" or len(outcomes) != len(checks):
        cause = storable(clip(faults[0] if faults else f"{ending} {report}".strip(), 600))
        raise Invalid("A python check gave no result: {cause}", cause=cause, code="python_check_failed")
    return [
        check_result(check, bool(holds), storable(reason))
        for check, (holds, reason) in zip(checks, outcomes, strict=True)
    ]


def _write_job(folder: Path, case: Case, answer: Answer) -> None:
    facts = case.model_dump(include={"input", "vars", "expected", "metadata"})
    job = {
        "sources": [check.value for check in case.checks_of("python")],
        "answer": answer.answer or "",
        # As text, so that each check gets a copy of its own.
        "case": to_json(facts | {"conversation": [as_data(step) for step in answer.conversation]}).decode(),
    }
    (folder / "job.json").write_bytes(to_json(job))
    shutil.copyfile(python_runner.__file__, folder / "run.py")
