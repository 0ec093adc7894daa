"""Graders that need a worker. The checks that need no I/O run after them."""

from activities.graders.calls import CallGrader
from activities.graders.conduct import ConductGrader
from activities.graders.judge import Judge
from activities.graders.python import PythonGrader
from activities.graders.verification import Verifier
from activities.seams import Grader

# The judge comes last: it stores the answer, which frees a run's workspace.
GRADERS: list[type[Grader]] = [CallGrader, ConductGrader, Verifier, PythonGrader, Judge]
