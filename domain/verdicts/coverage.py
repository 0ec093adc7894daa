"""A measurement of which rules the suite tests: its request, its record, and its workflow's payloads."""

from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field, computed_field

from domain.agents.agents import AgentFields
from domain.agents.compiler import compiled
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import Model, Record, Slug, replace
from domain.evaluations.usage import Usage
from domain.jobs import WHOLE_SUITE, Activity, AgentWorkflowInput, Ending, Job, OutboxEntry
from domain.messages import Message
from domain.verdicts.comparisons import ROUND
from domain.verdicts.wording import inert_text

MEASURE_COVERAGE = "MeasureCoverage"

BASE = 0
EXACT = 0

MOST_ANSWERS = 200_000
_MOST_BY_DEFAULT = 20_000

RuleStatus = Literal["tested", "harmful", "untested", "unmeasured", "pending"]
Cause = Literal["budget", "errors", "stopped"]
Changed = Literal["agent", "suite", "judge"]

_EXPLANATIONS: dict[RuleStatus | Cause, Message] = {
    "tested": Message("Cases fail without this rule.", "tested"),
    "harmful": Message("Cases pass without this rule, and fail with it.", "harmful"),
    "untested": Message("Either the model does not need this rule, or no case asks for it.", "untested"),
    "pending": Message("It is being measured.", "pending"),
    "budget": Message("The budget ran out before this rule was measured.", "budget"),
    "errors": Message("Some cases could not be graded, and they may be the ones that test it.", "errors"),
    "stopped": Message("The measurement ended before this rule was measured.", "stopped"),
}


class Series(NamedTuple):
    """One text of the prompt. It is asked a case once if it is exact, and otherwise ROUND times."""

    side: int
    """BASE, or the number of the rule that is left out."""
    wording: int
    """EXACT, or the number of a rewording, which is the same on every side."""

    @property
    def repeats(self) -> int:
        return 1 if self.wording == EXACT else ROUND


def rules_of(agent: AgentFields) -> list[str]:
    """A rule that is written twice is one rule, or each copy would hide the other."""
    return list(dict.fromkeys([*agent.definition.constraints, *agent.definition.completion]))


def edited(rules: list[str], left_out: str | None, wording: int) -> list[str]:
    """Each rewording adds a rule that means nothing: a new one in a new place, the same on every side.

    Some cases flip at any edit of the rules, and at no closing line. This shows them to be flaky.
    """
    if rules and wording != EXACT:
        place = wording % (len(rules) + 1)
        rules = [*rules[:place], inert_text(wording), *rules[place:]]
    return [each for each in rules if each != left_out]


def default_budget(rules: int, cases: int) -> int:
    """Enough for a suite in which every case is flaky. Only what is needed is spent."""
    return min(_MOST_BY_DEFAULT, (rules + 1) * max(300, 8 * cases))


class NewCoverage(Model):
    budget: Annotated[int, Field(ge=1, le=MOST_ANSWERS)] | None = None
    """The most answers to ask for. By default 8 for each case and side, and at most 20,000."""
    judge: ModelSettings = ModelSettings()


class RuleCoverage(Record):
    model_config = Job.model_config

    rule: str
    status: RuleStatus = "pending"
    cause: Cause | None = None
    """Why it is `unmeasured`."""
    broken: list[str] = Field(default_factory=list)
    """Cases that fail without it. Each of these lists has at most 10 names."""
    fixed: list[str] = Field(default_factory=list)
    """Cases that pass without it."""
    shifted: list[str] = Field(default_factory=list)
    """Cases that show the change together, where none shows it alone."""
    unconfirmed: list[str] = Field(default_factory=list)
    """Cases that could not be graded."""
    partial: bool = False
    """There may be more such cases than are listed."""

    @property
    def evidence(self) -> list[str]:
        return [*self.broken, *self.shifted, *self.fixed, *self.unconfirmed]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self.cause or self.status]


class Coverage(NewCoverage, Job):
    model_config = Job.model_config

    status: Literal["running", "incomplete"] | Ending = "running"
    """`incomplete`: it went to its end, and some rule is `unmeasured`."""
    agent_id: str
    agent_version: int
    suite_revision: str
    cases: int
    budget: int
    rules: list[RuleCoverage]
    baseline_id: str | None = None
    """The stored evaluation that spared asking the agent with all its rules."""
    calls: int = 0
    """The answers so far. A judge's calls, and a conversation's later turns, count only in `usage`."""
    planned_calls: int = 0
    usage: Usage = Usage()
    judge_usage: Usage = Usage()
    """The judge's part of `usage`."""
    changed: list[Changed] = Field(default_factory=list)
    """What differs today from what it measured."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outdated(self) -> bool:
        return bool(self.changed)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[RuleStatus, int]:
        """How many rules have each status."""
        return {status: len(self.rules_that_are(status)) for status in get_args(RuleStatus)}

    @property
    def measured(self) -> int:
        return len(self.rules_that_are("tested", "harmful", "untested"))

    def rules_that_are(self, *statuses: RuleStatus) -> list[str]:
        return [each.rule for each in self.rules if each.status in statuses]


class CoverageState(Coverage):
    """A measurement as its activities need it."""

    agent: AgentFields
    base: Variant
    asked_judge: ModelSettings
    judge_digest: str | None = None
    """Set once a worker has resolved the models."""
    round: int = 0
    """The last that was planned, so that a retry does not plan it again."""

    def variant(self, series: Series) -> Variant:
        """It has no version, so that its answers never count as one's."""
        agent, left_out = self.agent, None if series.side == BASE else self.rules[series.side - 1].rule
        definition = replace(
            agent.definition,
            constraints=edited(agent.definition.constraints, left_out, series.wording),
            completion=edited(agent.definition.completion, left_out, series.wording),
        )
        # Not `agent.prompt`, which would lose its environment along with the last rule.
        prompt = compiled(agent.name, agent.description, definition, agent.allowed)
        return replace(self.base, prompt=prompt, version=None)


class MeasureCoverageInput(NewCoverage, AgentWorkflowInput):
    coverage_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class CoverageRound(Record):
    coverage_id: str
    number: int


class CoveragePlan(Record):
    coverage_id: str
    agent_id: str
    agent_version: int
    rules_left: int
    evaluations: list[OutboxEntry] = Field(default_factory=list)
    ended: Coverage | None = None


BEGIN_COVERAGE = Activity[MeasureCoverageInput, CoveragePlan]("begin_coverage", WHOLE_SUITE)
PLAN_COVERAGE_ROUND = Activity[CoverageRound, CoveragePlan]("plan_coverage_round", WHOLE_SUITE)
CANCEL_COVERAGE = Activity[str, str]("cancel_coverage", WHOLE_SUITE)
