from activities.seams import EvaluationEnded, Target
from domain.evaluations.results import Output, Result
from domain.runs.runs import ChildRun
from domain.suites.cases import Case
from services.evaluations import trajectories


class WholeRun(Target):
    """A run with tools in a fresh workspace, as a child workflow."""

    def takes(self, case: Case) -> bool:
        return case.kind == "trajectory"

    async def run_needed(self, case: Case, result: Result) -> ChildRun:
        async with self.context.backend.transaction() as tx:
            if run := await trajectories.begin(tx, self.context.plan, case, result):
                return ChildRun(**dict(run))
        raise EvaluationEnded

    async def produce(self, case: Case, result: Result) -> Output:
        async with self.context.backend.transaction() as tx:
            return await trajectories.conclude(tx, result)
