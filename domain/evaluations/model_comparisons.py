"""Several models on one version and suite. The record, the choice among them, and the workflow's payloads."""

from math import ceil
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, computed_field, model_validator

from domain import limits
from domain.agents.definitions import ModelSettings, Names
from domain.agents.variants import Variant
from domain.base import Model, Number, Record, Slug, Translatable, replace
from domain.errors import Invalid
from domain.evaluations.evaluations import EvaluationStatus
from domain.evaluations.providers import DEFAULT_PROVIDER
from domain.jobs import WHOLE_SUITE, Activity, AgentWorkflowInput, Job, OutboxEntry
from domain.messages import Message

COMPARE_MODELS = "CompareModels"
MOST_MODELS = 10


def _from_text(given: object) -> object:
    """`MODEL` or `PROVIDER=MODEL`. Models' own names hold slashes, colons and at signs."""
    if not isinstance(given, str):
        return given
    provider, is_named, model = given.partition("=")
    return {"provider": provider, "model": model.strip() or None} if is_named else {"model": given}


Contender = Annotated[ModelSettings, BeforeValidator(_from_text, json_schema_input_type=ModelSettings | str)]


def with_model(own: Variant, contender: ModelSettings) -> Variant:
    """A provider alone means its default model: it is unlikely to have the agent's."""
    return (replace(own, model=None) if contender.provider else own).overridden_by(contender)


def title_of(resolved: ModelSettings, asked: ModelSettings) -> str:
    is_plain = resolved.provider == DEFAULT_PROVIDER and resolved.model
    name = str(resolved.model) if is_plain else f"{resolved.provider}={resolved.model or ''}"
    settings = asked.model_dump(exclude_none=True, exclude={"provider", "model"})
    return ", ".join([name, *(f"{key} {value}" for key, value in settings.items())])


class ModelComparisonOptions(Model):
    tags: Names = Field(default_factory=list)
    """Only the cases with one of these tags."""
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] = 1
    concurrency: Annotated[int, Field(ge=1, le=limits.CONCURRENCY)] | None = None
    """Calls at once, for all models together. By default it adapts to each."""
    judge: ModelSettings = ModelSettings()
    """One for all models. By default the workers' judge, else the agent's own model, else the first."""


class NewModelComparison(ModelComparisonOptions):
    models: Annotated[list[Contender], Field(min_length=2, max_length=MOST_MODELS)]
    """Each is `MODEL`, `PROVIDER=MODEL` or settings. What it leaves out is the agent's."""
    version: Number = 0
    """0 means the latest."""


class ModelRow(Record):
    model_config = Job.model_config

    title: str
    evaluation_id: str
    is_current: bool = False
    """The agent had this model and these settings."""
    provider: str | None = None
    model: str | None = None
    status: EvaluationStatus = "running"
    error: Translatable | None = None
    passed: int = 0
    failed: int = 0
    errors: int = 0
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    pass_k: list[float] | None = None
    cost: float | None = None
    """The agent's own, for all its graded answers. Null while it runs, and if a price is unknown."""
    judge_cost: float | None = None
    """The judge's and the simulated user's. It has no part in the choice."""
    median_latency_ms: int | None = None
    p95_latency_ms: int | None = None
    verdict: Literal["best", "not_worse", "worse"] | None = None
    """Only for a model whose evaluation completed, and only if another's did too."""
    worse_than: str | None = None
    """The title of the best of the models that it is measurably worse than."""
    p_value: float | None = None
    """For "it is worse than another", corrected for the number of others."""
    lost: int | None = None
    won: int | None = None
    """The cases that it passed less often than the best did, and more often."""
    gap_at_most: float | None = None
    """With 95% confidence, its true pass rate is no further below that of the truly best."""

    @property
    def may_be_chosen(self) -> bool:
        return self.verdict in ("best", "not_worse")


class ModelComparison(ModelComparisonOptions, Job):
    model_config = Job.model_config

    status: EvaluationStatus = "running"
    """`incomplete` if some model's evaluation did not complete."""
    agent_id: str
    agent_version: int
    suite_revision: str
    cases: int
    skipped_checks: int
    models: list[ModelRow]
    """In the order in which they were named."""
    outdated: bool = False
    """The agent or its suite has changed since, in more than its model. Lists leave it false."""

    @property
    def is_worth_retrying(self) -> bool:
        return self.status not in ("running", "completed")

    @property
    def _choice(self) -> ModelRow | None:
        priced = [row for row in self.models if row.may_be_chosen and row.cost is not None]
        return min(priced, key=lambda row: (row.cost, -row.passed, row.median_latency_ms or 0), default=None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def best(self) -> str | None:
        """The title of the model with the highest pass rate."""
        return next((row.title for row in self.models if row.verdict == "best"), None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recommended(self) -> str | None:
        """The title of the cheapest model with a known price that is not measurably worse."""
        return self._choice.title if self._choice else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missable_gap(self) -> float | None:
        """The `gap_at_most` of the recommended model."""
        return self._choice.gap_at_most if self._choice else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        return " ".join(self.sentences)

    @property
    def sentences(self) -> list[Message]:
        if self.status == "running":
            return [Message("The models are answering.", "running")]
        if self.status == "cancelled":
            return [Message("It was stopped, so no model is named.", "cancelled")]
        if not self.best:
            return [Message("Fewer than two models were measured in full, so none is named.", "not_measured")]
        said = self._on_the_choice()
        if unpriced := [row.title for row in self.models if row.may_be_chosen and row.cost is None]:
            said.append(
                Message(
                    "Not measurably worse, but of unknown price: {models}. Set prices for their providers.",
                    "unknown_price",
                    models="; ".join(unpriced),
                )
            )
        if left_out := "; ".join(row.title for row in self.models if not row.verdict):
            said.append(Message("Not measured in full, and left out: {models}.", "left_out", models=left_out))
        return said

    def _on_the_choice(self) -> list[Message]:
        if not (choice := self._choice):
            return [Message("{model} has the highest pass rate.", "best", model=self.best)]
        return [
            Message("{model} is the cheapest that is not measurably worse.", "chosen", model=choice.title),
            Message(
                "These cases could have missed a gap to the best of up to {points} percentage points.",
                "missable_gap",
                points=ceil(1000 * (choice.gap_at_most or 0)) / 10,
            ),
        ]


class ModelBasis(Record):
    """What was asked, and what the agent was then."""

    asked: NewModelComparison
    variant: Variant
    """With the agent's own model."""
    suite_revision: str | None
    """Of the whole suite, whatever the tags."""


class CompareModelsInput(NewModelComparison, AgentWorkflowInput):
    models: Annotated[list[Contender], Field(max_length=MOST_MODELS)] = Field(default_factory=list)
    model_comparison_id: Slug | None = None
    """Set by the service for a record that it has already made."""

    @model_validator(mode="after")
    def _has_models(self) -> Self:
        if len(self.models) < 2 and not self.model_comparison_id:
            raise Invalid("models: name at least two")
        return self


class ModelsPlan(Record):
    model_comparison_id: str
    agent_id: str
    agent_version: int
    rounds: list[list[OutboxEntry]]
    """The evaluations of a round run side by side."""


BEGIN_MODEL_COMPARISON = Activity[CompareModelsInput, ModelsPlan]("begin_model_comparison", WHOLE_SUITE)
FINISH_MODEL_COMPARISON = Activity[str, ModelComparison]("finish_model_comparison", WHOLE_SUITE)
CANCEL_MODEL_COMPARISON = Activity[str, str]("cancel_model_comparison", WHOLE_SUITE)
