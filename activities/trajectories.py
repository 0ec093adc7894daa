"""A trajectory sample's two steps: making its run, and inspecting what the run did."""

import asyncio

from activities.tools.folders import Folders
from activities.tools.sandbox import Sandbox
from domain.base import replace
from domain.errors import Forbidden, Invalid, Unavailable
from domain.evaluations.results import Result
from domain.runs.runs import ChildRun
from domain.runs.tools import ToolResult
from domain.suites.cases import Case
from domain.suites.checks import CheckResult
from domain.suites.trajectories import Trajectory, Verification, grade_conduct, grade_verification
from services.evaluations import trajectories
from services.evaluations.samples import Plan
from services.runs import runs, workspaces
from services.runtime.backend import Backend


class Trials:
    def __init__(self, backend: Backend) -> None:
        self._backend, self.folders = backend, Folders(backend)

    async def begin(self, plan: Plan, case: Case, blank: Result) -> ChildRun | None:
        async with self._backend.transaction() as tx:
            run = await trajectories.begin(tx, plan, case, blank)
        return ChildRun(**dict(run)) if run else None

    async def inspect(self, case: Case, result: Result) -> Result:
        """The answer and the trajectory's checks. The answer is then graded as any other."""
        async with self._backend.transaction() as tx:
            result, conduct = await trajectories.conclude(tx, result)
        if conduct is None:
            return result
        wanted = case.trajectory or Trajectory()
        try:
            checks = list(grade_conduct(wanted, conduct))
            if wanted.verify:
                checks.append(await self._verify(str(result.run_id), wanted.verify))
        except (Invalid, Unavailable) as error:
            if error.code == "database_unavailable":
                raise
            return replace(result, status="error", error=str(error))
        return replace(result, checks=checks)

    async def _verify(self, run_id: str, wanted: Verification) -> CheckResult:
        async with self._backend.reading() as tx:
            folder = await self.folders.of(tx, await runs.load(tx, run_id))
            hidden = [*self.folders.private, *await workspaces.all_folders(tx)]
        try:
            await asyncio.to_thread(self.folders.make_scratch, run_id, wanted.files)
        except (Invalid, Forbidden) as error:
            # The run left a folder, or a link that leads outside, where one of them belongs.
            return grade_verification(wanted, ToolResult(status="error", content=f"Not started: {error}"))
        return grade_verification(
            wanted, await Sandbox(folder, writable=True, hidden=hidden).run(wanted.call)
        )
