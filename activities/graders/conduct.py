from activities.seams import Grader
from domain.errors import Invalid
from domain.evaluations.results import Output, Result
from domain.suites.cases import Case
from domain.suites.trajectories import Trajectory, grade_conduct


class ConductGrader(Grader):
    """Checks a run's turns, tokens and tool calls."""

    types = frozenset(Trajectory.model_fields) - {"verify"}

    def is_due(self, case: Case, result: Result) -> bool:
        return case.kind == "trajectory"

    async def grade(self, case: Case, output: Output) -> Result:
        if output.conduct is None:
            raise Invalid("A trajectory case cannot be graded from an answer alone.")
        return output.result.with_checks(grade_conduct(case.trajectory or Trajectory(), output.conduct))
