"""A label: one person's word on whether an answer meets a judged check. It changes no stored result."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import Field, StrictBool, computed_field

from domain.access.actors import Actor
from domain.agents.compiler import fill
from domain.base import Model, Note, Record, digest, replace
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.results import Result, ResultStatus
from domain.suites.cases import Case
from domain.suites.checks import JUDGED_CHECKS, Check

LABELS_OF_AN_AGENT = 5_000


class Place(NamedTuple):
    """Where a judged answer is stored. Labels point there, and copy none of its text."""

    evaluation_id: str
    sample: int
    check: int
    """Its position among the case's judged checks."""


class NewLabel(Model):
    meets: StrictBool
    """Whether the answer meets the rubric, or agrees with the reference. `negate` plays no part in it."""
    note: Note = ""


class Label(Record):
    evaluation_id: str
    sample: int
    check: int
    name: str
    """The case's."""
    author: str
    meets: bool
    judge_meets: bool
    """What the judge said of the result on which the label was given."""
    note: str
    created_at: datetime
    answer_digest: str = Field(exclude=True)


class Judged(Record):
    """One judged check of one result, with the labels of the same answer in any evaluation."""

    evaluation_id: str
    sample: int
    check: int
    name: str
    type: str
    criteria: list[str]
    """The rubric with its vars filled in, or the reference answers."""
    negate: bool
    judge_meets: bool
    reason: str
    labels: list[Label] = Field(default_factory=list)
    """One for each person."""
    answer_digest: str = Field(exclude=True)

    @property
    def place(self) -> Place:
        return Place(self.evaluation_id, self.sample, self.check)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def people_meets(self) -> bool | None:
        """What most of them say. None with no labels, or a tie."""
        return majority(label.meets for label in self.labels)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def overruled(self) -> bool:
        return self.people_meets not in (None, self.judge_meets)

    def with_labels(self, oldest_first: Iterable[Label]) -> "Judged":
        return replace(self, labels=list({label.author: label for label in oldest_first}.values()))


class Unlabelled(Record):
    """What a person needs to grade an answer."""

    judged: Judged
    case: Case
    result: Result


def majority(votes: Iterable[bool]) -> bool | None:
    lead = sum(1 if vote else -1 for vote in votes)
    return lead > 0 if lead else None


def judged_in(evaluation_id: str, case: Case, result: Result) -> list[Judged]:
    """Empty if the judge was not asked, as for an empty answer, or did not get through the checks."""
    checks, grades = case.judged_checks, [each for each in result.checks if each.type in JUDGED_CHECKS]
    if not result.status or len(grades) != len(checks):
        return []
    return [
        Judged(
            evaluation_id=evaluation_id,
            sample=result.sample,
            check=position,
            name=result.name,
            type=check.type,
            criteria=_criteria(check, case),
            negate=check.negate,
            judge_meets=grade.passed != check.negate,
            reason=grade.reason,
            answer_digest=answer_digest(check, case, result),
        )
        for position, (check, grade) in enumerate(zip(checks, grades, strict=True))
    ]


def _criteria(check: Check, case: Case) -> list[str]:
    return check.alternatives if check.type == "reference" else [fill(check.value, case.vars, case.vars)]


def answer_digest(check: Check, case: Case, result: Result) -> str:
    """Of all that a grader reads. It is stored, and outlasts a case's name, `negate` and the ids of calls."""
    steps = [
        (step.role, step.content, step.status, [(call.name, call.arguments) for call in step.tool_calls])
        for step in result.conversation
    ]
    asked = case.model_dump(include={"input"}, exclude_defaults=True), sorted(case.vars.items())
    return digest(check.type, check.value, case.expected_answers, *asked, steps, result.answer)


def status_by_people(result: Result, judged: Sequence[Judged]) -> ResultStatus | None:
    """What the result would be with people's word in the place of the judge's. It is only shown."""
    if result.status == "error":
        return result.status
    passes = [(each.judge_meets != each.overruled) != each.negate for each in judged]
    passes += [each.passed for each in result.checks if each.type not in JUDGED_CHECKS]
    return "passed" if all(passes) and not (result.defect or result.missed or result.unexpected) else "failed"


def may_label(actor: Actor, evaluation: Evaluation, agents_unit: str | None) -> bool:
    return actor.may_decide(evaluation.org_unit_id) or actor.may_decide(agents_unit)
