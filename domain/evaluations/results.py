"""What became of one sample of a case, and how an answer is graded."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import Field, computed_field

from domain.agents.variants import Variant
from domain.base import Record, Text, Translatable, digest, replace
from domain.evaluations.conversations import Step
from domain.evaluations.replies import Reply, ToolCall
from domain.evaluations.usage import Usage
from domain.messages import Message
from domain.paging import Paging
from domain.suites.cases import Case
from domain.suites.checks import (
    LIMIT_CHECKS,
    WORKER_CHECKS,
    Check,
    CheckResult,
    Passage,
    check_limit,
    run_check,
)
from domain.suites.trajectories import Conduct

ResultStatus = Literal["passed", "failed", "error"]
Defect = Literal["empty", "cut_off", "tool_call", "turn_limit"]
Measure = TypeVar("Measure", int, float)
OUT_OF_TURNS = "max_turns"
_NOT_MEASURED = "not_measured"


class Answer(Record):
    answer: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    """What the model asked for last, if that was not called: it had no tools, or no turns left."""
    conversation: list[Step] = Field(default_factory=list)
    """All that came between the input and the answer."""
    finish_reason: str | None = None
    latency_ms: int | None = None
    """Of the agent's own model calls, added up."""
    cost: float | None = None
    """Of those calls, if each had a price. Unlike `usage`, it stays with an answer that is reused."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def defect(self) -> Defect | None:
        """Why the answer fails whatever its checks say."""
        if self.finish_reason == "length":
            return "cut_off"
        if self.finish_reason == OUT_OF_TURNS:
            return "turn_limit"
        if self.answer is None or self.answer.strip():
            return None
        return "tool_call" if self.tool_calls else "empty"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unmocked(self) -> list[str]:
        """The tools that were called in a way which no mock answers."""
        return sorted({str(step.tool) for step in self.conversation if step.is_unmocked})

    @property
    def said(self) -> str:
        earlier = [step.content for step in self.conversation if step.role == "assistant" and step.content]
        return "\n\n".join([*earlier, self.answer or ""])


class Grade(Record):
    status: ResultStatus | None = None
    """None while an answer waits to be graded."""
    missed: list[str] = Field(default_factory=list)
    unexpected: list[str] = Field(default_factory=list)
    checks: list[CheckResult] = Field(default_factory=list)
    error: Translatable | None = None


class Result(Answer, Grade):
    sample: int
    """The case's position times the repeats, plus the repeat."""
    case_id: int = Field(exclude=True)
    name: str
    repeat: int = 0
    attempts: int = 1
    reused: bool = False
    run_id: str | None = None
    """Of a trajectory case's run, which has its transcript."""
    usage: Usage = Usage()
    request_digest: str | None = Field(default=None, exclude=True)
    """Of the request and the repeat: a later evaluation with `reuse` finds the answer by it."""
    judge_digest: str | None = Field(default=None, exclude=True)

    def for_a_retry(self) -> "Result | None":
        """What is worth keeping. A run's workspace is gone, so its answer cannot be graded again."""
        kept = replace(self, reused=True, usage=Usage())
        if self.status in ("passed", "failed"):
            return kept
        # The model may have a price by now. An answer from outside has no request to repeat.
        is_to_measure = self.request_digest and getattr(self.error, "code", None) == _NOT_MEASURED
        return None if self.answer is None or self.run_id or is_to_measure else replace(kept, **vars(Grade()))

    def charged_for(self, reply: Reply) -> Self:
        """After one more of the agent's own model calls."""
        so_far = 0.0 if self.latency_ms is None else self.cost
        return replace(
            self,
            latency_ms=(self.latency_ms or 0) + reply.latency_ms,
            cost=total([so_far, reply.usage.cost]),
            usage=self.usage + reply.usage,
        )

    def with_checks(self, more: Iterable[CheckResult]) -> Self:
        return replace(self, checks=[*self.checks, *more])


class Output(NamedTuple):
    """What the agent did with a case. A target produces it, and graders read it."""

    result: Result
    conduct: Conduct | None = None
    """Its turns and tool calls, if it had a whole run."""


class ResultWithCase(Result):
    case: Case


class ResultQuery(Paging):
    status: ResultStatus | None = None
    name: Text | None = None
    tag: Text | None = None


def total(parts: Sequence[Measure | None]) -> Measure | None:
    """Unknown if any part is."""
    known = [each for each in parts if each is not None]
    return sum(known) if len(known) == len(parts) else None


def unmeasured(case: Case, answer: Answer) -> Message | None:
    """Why a limit that the case sets cannot be checked."""
    if answer.latency_ms is None and case.checks_of("max_latency_ms"):
        return Message("max_latency_ms cannot be checked: the answer came with no latency.", _NOT_MEASURED)
    if answer.cost is None and case.checks_of("max_cost"):
        return Message(
            "max_cost cannot be checked: the model has no price, or the answer came with no cost.",
            _NOT_MEASURED,
        )
    return None


def _decided(check: Check, answer: Answer) -> CheckResult:
    if check.type not in LIMIT_CHECKS:
        return run_check(check, answer.answer or "")
    measured = answer.cost if check.type == "max_cost" else answer.latency_ms
    assert measured is not None
    return check_limit(check, measured)


def grade(case: Case, answer: Answer, judged: Sequence[CheckResult] = ()) -> Grade:
    """Runs the checks that need no I/O. `judged` has the results of the workers' graders."""
    if error := unmeasured(case, answer):
        return Grade(status="error", error=error)
    said = Passage(answer.said)
    missed = [phrase for phrase in case.must_contain if phrase not in said]
    unexpected = [phrase for phrase in case.must_not_contain if phrase in said]
    own = [_decided(case.filled(check), answer) for check in case.checks if check.type not in WORKER_CHECKS]
    checks = [*own, *judged]
    failed = answer.defect or missed or unexpected or not all(check.passed for check in checks)
    return Grade(status="failed" if failed else "passed", missed=missed, unexpected=unexpected, checks=checks)


def graded(case: Case, result: Result) -> Result:
    """The last step for every answer, whichever target gave it."""
    return result if result.status else replace(result, **vars(grade(case, result, result.checks)))


def request_digest(variant: Variant, messages: object, case: Case, repeat: int, *more: object) -> str:
    """`more` is whatever else decides how a conversation goes."""
    return digest(variant.agent_id, variant.identity, messages, case.vars, repeat, *more)
