"""A comparison of two sides of an agent: its request, its record, and its workflow's payloads."""

from operator import not_
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    computed_field,
    model_validator,
)

from domain import limits
from domain.agents.agents import AgentEdit
from domain.agents.definitions import ModelSettings, PromptText
from domain.agents.variants import Variant
from domain.base import Model, Name, Number, Record, Slug, replace
from domain.errors import Invalid
from domain.evaluations.targets import NewTarget, Target
from domain.evaluations.usage import Usage
from domain.jobs import WHOLE_SUITE, Activity, AgentWorkflowInput, Job, OutboxEntry
from domain.messages import Message
from domain.suites.cases import Case

COMPARE_VERSIONS = "CompareVersions"

ROUND = 3
"""How often a round of resampling asks each case of each side."""
_NAMES_IN_A_SUMMARY = 100

Verdict = Literal["regressed", "improved", "mixed", "no_change", "incomplete"]
Finding = Literal["broken", "fixed", "drifted", "flaky", "unconfirmed"]
FINDINGS: tuple[Finding, ...] = get_args(Finding)
ComparisonStatus = Literal["running", "completed", "failed", "cancelled"]
# Only a `version` comparison has saved versions on the agent's own suite, and counts in the evolution.
ComparisonKind = Literal["version", "proposal", "check"]
# Another release may have stored fewer findings, or more.
FindingCounts = Annotated[
    dict[Finding, int], BeforeValidator(lambda counts: {each: counts.get(each, 0) for each in FINDINGS})
]
Part = Literal["base", "candidate", "suite", "judge"]
SideName = Literal["base", "candidate"]
SIDES: tuple[SideName, ...] = get_args(SideName)

_RUNNING = Message(
    "Cases that flipped are asked again on both sides, to tell a real change from noise.", "running"
)
_NOT_MEASURED = Message("The comparison did not finish, so it says nothing about the change.", "not_measured")
_EXPLANATIONS: dict[Verdict, Message] = {
    "regressed": Message("It is really worse: the drop held when the cases were asked again.", "regressed"),
    "improved": Message("It is really better: the gain held when the cases were asked again.", "improved"),
    "mixed": Message("Some cases got better, and others got worse.", "mixed"),
    "no_change": Message("No difference beyond noise was found.", "no_change"),
    "incomplete": Message("No regression was found, but not every case could be confirmed.", "incomplete"),
}

# Kept as plain data, because a model would forget on its way through Temporal which fields were left out.
Edit = Annotated[dict[str, Any], AfterValidator(lambda edit: AgentEdit.model_validate(edit).changes())]


class NewSide(ModelSettings):
    """A version, and what to change in it for this comparison alone. A bare number or "live" will do."""

    version: Number | Literal["live"] = 0
    """0 means the latest."""
    agent: Edit | None = None
    """An edit that is not saved, as PUT would take it."""
    prompt: Annotated[PromptText, StringConstraints(min_length=1)] | None = None
    """Text in the place of the prompt."""
    target: NewTarget | None = Field(default=None, exclude_if=not_)
    """Its calls then wait for the caller to fetch and answer them."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_version(cls, data: Any) -> Any:
        return {"version": data} if type(data) in (int, str) else data

    @model_validator(mode="after")
    def _edits_the_latest(self) -> Self:
        if self.agent is not None and self.version:
            raise Invalid("an edit is laid over the latest version, so leave out version")
        return self

    @property
    def is_as_saved(self) -> bool:
        return all(value is None for name, value in vars(self).items() if name != "version")


class ComparisonOptions(Model):
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] = 1
    """Of the first evaluation of each side."""
    concurrency: Annotated[int, Field(ge=1, le=limits.CONCURRENCY)] | None = None
    """Calls at once, half for each side. By default it adapts to the provider."""
    judge: ModelSettings = ModelSettings()
    budget: Number | None = None
    """The most answers that resampling may ask for. By default 5 for each case, and at least 2,000."""


class NewComparison(ComparisonOptions):
    base: NewSide = NewSide(version="live")
    candidate: NewSide = NewSide()
    suite: Annotated[list[Case], Field(min_length=1, max_length=limits.SUITE_CASES)] | None = None
    """Cases for both sides in the place of the agent's suite. They are not saved."""
    prune: bool = True
    """If false, both sides also face the saved cases that applying `suite` would keep."""
    branch: Name | None = Field(default=None, exclude_if=not_)
    """Where the candidate comes from. It only names it in lists."""


class Side(ModelSettings, Record):
    version: int | None
    """None for text that is not saved."""
    default_model: str | None = None
    """The provider's at the time."""
    target: Target | None = None
    evaluation_id: str | None = None
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def title(self) -> str:
        return f"version {self.version}" if self.version else "an unsaved change"


class Comparison(ComparisonOptions, Job):
    model_config = Job.model_config

    status: ComparisonStatus = "running"
    kind: ComparisonKind
    agent_id: str
    proposal_id: str | None
    base: Side
    candidate: Side
    branch: str | None = None
    suite_revision: str
    skipped_checks: int
    cases: int
    budget: int
    verdict: Verdict | None = None
    """None while it runs."""
    broadly: Literal["worse", "better"] | None = None
    """What the flipped cases show together, even if none shows it alone."""
    broken: list[str] = Field(default_factory=list)
    fixed: list[str] = Field(default_factory=list)
    drifted: list[str] = Field(default_factory=list)
    """Cases that passed in the stored baseline, and now fail steadily on both sides."""
    flaky: list[str] = Field(default_factory=list)
    unconfirmed: list[str] = Field(default_factory=list)
    counts: FindingCounts = dict.fromkeys(FINDINGS, 0)
    """The whole lengths of those five lists, which a summary cuts short."""
    calls: int = 0
    """The answers that this comparison has asked for so far. Earlier evaluations cost it none."""
    planned_calls: int = 0
    usage: Usage = Usage()
    agent_usage: Usage = Usage()
    judge_usage: Usage = Usage()
    """The judge's part of `usage`."""
    changed: list[Part] = Field(default_factory=list)
    """What differs today from what it measured."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outdated(self) -> bool:
        return bool(self.changed)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def measured(self) -> bool:
        """False while it runs, if it failed or was stopped, and if a side had no graded answer."""
        return self.status == "completed" and None not in (self.base.pass_rate, self.candidate.pass_rate)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> str:
        """The verdict in a few words. "No change" means little without the number of cases."""
        if not self.measured:
            return "not measured" if self.verdict else "running"
        cases = "1 case" if self.cases == 1 else f"{self.cases} cases"
        if self.verdict == "no_change":
            return f"no change found in {cases}"
        found = [f"{self.counts[each]} {each}" for each in FINDINGS if self.counts[each] and each != "flaky"]
        return f"{self.verdict} ({', '.join(found) + ' of' if found else 'across'} {cases})"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        if self.verdict is None:
            return _RUNNING
        if not self.measured:
            return _NOT_MEASURED
        if self.verdict == "incomplete" and self.counts["drifted"]:
            return Message(
                "Cases that passed in the stored evaluation of version {version} now fail on both sides, so "
                "the provider, the backend or its data changed. Mend that, or evaluate version {version} "
                "again to accept it.",
                "drift",
                version=self.base.version,
            )
        return _EXPLANATIONS[self.verdict]

    @property
    def is_worth_repeating(self) -> bool:
        return (self.outdated or self.verdict == "incomplete") and not self.has_target

    @property
    def has_target(self) -> bool:
        return bool(self.base.target or self.candidate.target)

    @property
    def sides(self) -> dict[SideName, Side]:
        return {"base": self.base, "candidate": self.candidate}

    def summary(self) -> "Comparison":
        return replace(self, **{str(name): getattr(self, name)[:_NAMES_IN_A_SUMMARY] for name in FINDINGS})


class Basis(Record):
    """What a comparison was asked to measure. From it, the same question can be asked about today."""

    base: NewSide | None = None
    """None for a side that is not looked up again: an earlier evaluation's variant, or a proposal's."""
    candidate: NewSide | None = None
    judge: ModelSettings = ModelSettings()
    suite_revision: str | None = None
    """The agent's suite at the time, of which it may have used a part. None if it brought its own."""
    branch: str | None = None


class Pinned(Record):
    """What a comparison did measure."""

    id: str
    agent_id: str
    kind: ComparisonKind
    base_variant: Variant
    candidate_variant: Variant
    suite_revision: str
    judge: ModelSettings
    judge_digest: str | None
    stored_basis: Basis | None

    @property
    def variants(self) -> dict[SideName, Variant]:
        return {"base": self.base_variant, "candidate": self.candidate_variant}

    @property
    def basis(self) -> Basis:
        """Format 1 stored none, but its kind tells most of it."""
        if self.stored_basis or self.kind == "check":
            return self.stored_basis or Basis(judge=self.judge)
        if self.kind == "proposal":
            return Basis(base=NewSide(), suite_revision=self.suite_revision)
        return Basis(
            candidate=NewSide(version=self.candidate_variant.version or 0), suite_revision=self.suite_revision
        )


class CompareVersionsInput(NewComparison, AgentWorkflowInput):
    comparison_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class Round(Record):
    comparison_id: str
    number: int
    """Round 0 evaluates the sides that have no evaluation yet, and later rounds resample."""


class RoundPlan(Record):
    comparison_id: str
    agent_id: str
    agent_version: int | None
    evaluations: list[OutboxEntry] = Field(default_factory=list)
    ended: Comparison | None = None


BEGIN_COMPARISON = Activity[CompareVersionsInput, RoundPlan]("begin_comparison", WHOLE_SUITE)
PLAN_ROUND = Activity[Round, RoundPlan]("plan_round", WHOLE_SUITE)
CANCEL_COMPARISON = Activity[str, str]("cancel_comparison", WHOLE_SUITE)
