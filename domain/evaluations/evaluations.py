"""An evaluation: one variant against one suite revision. Its record, and its workflow's payloads."""

from datetime import UTC, datetime
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, computed_field, model_validator

from domain import limits
from domain.access.actors import Actor
from domain.agents.definitions import ModelSettings, Names
from domain.agents.variants import Variant
from domain.base import Model, Name, Number, Record, Slug, digest
from domain.errors import Invalid
from domain.evaluations.intervals import pass_rate
from domain.evaluations.judge import judge_identity
from domain.evaluations.targets import NewTarget, Target
from domain.evaluations.usage import Usage
from domain.jobs import MODEL_CALLS, WHOLE_SUITE, Activity, AgentWorkflowInput, Job
from domain.paging import Paging
from domain.runs.runs import ChildRun

EVALUATE_AGENT = "EvaluateAgent"
EVALUATE_SAMPLES = "EvaluateSamples"

EvaluationStatus = Literal["running", "completed", "incomplete", "failed", "cancelled"]
# Only a `version` evaluation covers the whole suite with a saved version, and counts in the evolution.
EvaluationKind = Literal["version", "tagged", "external", "target", "model", "proposal", "check", "resample"]
LISTED_KINDS: tuple[EvaluationKind, ...] = ("version", "tagged", "external", "target", "model")


class EvaluationOptions(Model):
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] = 1
    concurrency: Annotated[int, Field(ge=1, le=limits.CONCURRENCY)] | None = None
    """Calls at once. By default it adapts to the provider."""
    reuse: bool = False
    """Take stored answers to the same requests."""
    confirm: bool = True
    """Compare with the nearest comparable earlier version afterwards."""
    judge: ModelSettings = ModelSettings()
    """The model that grades `judge` checks. By default, the workers' judge model."""


class NewEvaluation(EvaluationOptions):
    version: Number = 0
    """0 means the latest."""
    provider: Name | None = None
    model: Name | None = None
    tags: Names = Field(default_factory=list)
    """Only the cases with one of these tags."""
    target: NewTarget | None = Field(default=None, exclude_if=not_)
    """Its calls then wait for the caller to fetch and answer them."""

    @model_validator(mode="after")
    def _reuses_only_known_code(self) -> Self:
        if self.reuse and self.target and not self.target.revision:
            raise Invalid("reuse needs the target's revision")
        return self


class Evaluation(EvaluationOptions, Job):
    model_config = Job.model_config

    status: EvaluationStatus = "running"
    kind: EvaluationKind
    agent_id: str
    agent_version: int | None
    provider: str | None
    model: str | None
    target: Target | None = None
    suite_revision: str
    skipped_checks: int
    cases: int
    total: int
    """Cases times repeats. The counts below are of these samples."""
    passed: int = 0
    failed: int = 0
    errors: int = 0
    empty: int = 0
    cut_off: int = 0
    interval: tuple[float, float] | None = None
    pass_k: list[float] | None = None
    """With repeats, once it has ended: the k-th item is the chance that k tries of a case all pass."""
    usage: Usage = Usage()
    """Of all its calls, also those whose answer could not be used."""
    agent_usage: Usage = Usage()
    """The agent's own part of `usage`. Its cost is null if any of its replies had no price."""
    judge_usage: Usage = Usage()
    """The judge's and the simulated user's part of `usage`."""
    judge_digest: str | None = Field(default=None, exclude=True)
    """Of the judge's model, settings and prompt when it began. Earlier releases stored none."""
    comparable_key: str | None = None
    """Equal for evaluations with the same suite revision, model, settings, repeats and judge."""
    comparison_id: str | None = None
    """The automatic comparison with an earlier version."""
    drift_check_id: str | None = None
    """The automatic comparison with this version's last evaluation, if cases that passed in it now fail."""
    experiment: bool = False
    """It names another provider or model than the agent's own."""
    is_baseline: bool = Field(default=True, exclude=True)
    """False where a comparison evaluated a version again: only an explicit evaluation replaces a baseline."""
    parent_id: str | None = Field(default=None, exclude=True)
    """The job that it is a part of."""
    wording_seed: str | None = Field(default=None, exclude=True)
    """For a resample: each system message then ends in an inert line."""
    deleted_at: datetime | None = Field(default=None, exclude=True)
    """Its answers are gone, and only verdicts still read it."""

    def is_seen_by(self, actor: Actor, agents_unit: str | None) -> bool:
        """Assumes that the actor sees the agent. An unsaved change is private to its author's unit."""
        if self.kind == "proposal":
            return actor.sees_proposal(self.org_unit_id, agents_unit)
        return self.kind in LISTED_KINDS or actor.sees(self.org_unit_id)

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def is_worth_retrying(self) -> bool:
        """A comparison is repeated as a whole, and answers from elsewhere are sent again."""
        return self.kind in ("version", "tagged") and self.status not in ("running", "completed")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float | None:
        """Of the samples that could be graded."""
        return pass_rate(self.passed, self.failed)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def seconds_left(self) -> int | None:
        if self.status != "running" or not self.done:
            return None
        elapsed = (datetime.now(UTC) - self.created_at).total_seconds()
        return max(0, round(elapsed * (self.total - self.done) / self.done))


class EvaluationQuery(Paging):
    version: Number | None = None
    standalone: bool = False
    """Leave out those that a comparison of versions or of models made."""


def comparable_key(suite_revision: str, variant: Variant, repeats: int, judge: ModelSettings) -> str:
    """The variant's and the judge's provider and model must be filled in, as a worker resolves them."""
    return digest(suite_revision, variant.identity, repeats, *judge_identity(judge))


class EvaluateAgentInput(NewEvaluation, AgentWorkflowInput):
    evaluation_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class EvaluationPlan(Record):
    evaluation_id: str
    agent_id: str
    agent_version: int | None
    samples: int
    window: int


class Samples(Record):
    evaluation_id: str
    start: int
    stop: int
    window: int


class Sample(Record):
    evaluation_id: str
    sample: int


class SampleOutcome(Record):
    status: Literal["passed", "failed", "error", "stopped"]
    """`stopped`: the evaluation has ended, so no more samples should start."""
    worker: str = ""
    """Empty if `window` is for all workers together."""
    window: int = 0
    """How many samples this worker would like to have pending."""


SAMPLE_STALLED = "sample_stalled"
"""The signal by which a sample's activity says that it keeps failing, and is still being retried."""


class Trial(Record):
    """The run that a trajectory sample needs before it can be graded."""

    sample: Sample
    run: ChildRun
    at_once: int


class TrialNeeded(Record):
    model_config = Record.model_config | {"validate_by_name": True}

    # Recorded histories, and workers of format 1, have it under this key.
    trial: Trial = Field(validation_alias="status", serialization_alias="status")


class EvaluationEnding(Record):
    evaluation_id: str
    ending: Literal["cancelled"] | None = None


BEGIN_EVALUATION = Activity[EvaluateAgentInput, EvaluationPlan]("begin_evaluation", WHOLE_SUITE)
EVALUATE_SAMPLE = Activity[Sample, SampleOutcome | TrialNeeded]("evaluate_case", MODEL_CALLS)
GRADE_TRIAL = Activity[Sample, SampleOutcome]("grade_trajectory", MODEL_CALLS)
FINISH_EVALUATION = Activity[EvaluationEnding, Evaluation]("finish_evaluation", WHOLE_SUITE)
