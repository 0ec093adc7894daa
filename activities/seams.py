"""The two seams of evaluating a case: a target produces what the agent did, and graders check it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar

from activities.llm.client import Models
from activities.llm.request import Request
from activities.llm.slots import Slots
from activities.tools.folders import Folders
from domain.agents.definitions import ModelSettings
from domain.evaluations.judge import grading_digest, judge_digest
from domain.evaluations.results import Output, Result
from domain.evaluations.usage import Account, Purpose
from domain.runs.runs import ChildRun
from domain.suites.cases import Case
from services.evaluations.samples import Plan
from services.runtime.backend import Backend


class EvaluationEnded(Exception):
    pass


class Context:
    """What the targets and graders of one evaluation share, on one worker."""

    def __init__(
        self,
        backend: Backend,
        models: Models,
        folders: Folders,
        plan: Plan,
        save: Callable[[Result], Awaitable[None]],
    ) -> None:
        self.backend, self.models, self.folders, self.plan = backend, models, folders, plan
        self.evaluation = evaluation = plan.evaluation
        self.judge_digest = judge_digest(evaluation.judge)
        self.save = save
        """Stores a result that is not finished, so that a retry goes on from there."""
        size = evaluation.concurrency
        self._slots = Slots(models.leases, f"evaluation {evaluation.id}", size) if size else None

    def grading_digest(self, case: Case) -> str:
        return grading_digest(self.judge_digest, case)

    def request(
        self, purpose: Purpose, settings: ModelSettings, messages: Sequence[dict[str, Any]]
    ) -> Request:
        """A model call within the evaluation's concurrency and budget."""
        account = Account(purpose, self.evaluation.agent_id, self.evaluation.org_unit_id)
        return Request(
            settings=settings,
            messages=messages,
            account=account,
            job_id=self.evaluation.id,
            evaluation_id=self.evaluation.id,
            target=self.evaluation.target if purpose == "evaluation" else None,
            slots=self._slots,
            improvement_id=self.plan.improvement_id,
        )


class Target(ABC):
    """A `Refusal` from a target or a grader makes the case an error."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def takes(self, case: Case) -> bool: ...

    async def run_needed(self, case: Case, result: Result) -> ChildRun | None:
        """A run that the workflow must carry out before `produce`."""
        return None

    @abstractmethod
    async def produce(self, case: Case, result: Result) -> Output:
        """On a retry, `result` has what an earlier attempt stored."""


class Grader(ABC):
    types: ClassVar[frozenset[str]] = frozenset()
    """Of the checks that it adds all at once. On a retry it is skipped if the result has one of them."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def is_due(self, case: Case, result: Result) -> bool: ...

    @abstractmethod
    async def grade(self, case: Case, output: Output) -> Result:
        """The output's result, with this grader's checks added."""
