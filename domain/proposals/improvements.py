"""An improvement: from failing cases to a measured proposal. Its record, and its workflow's payloads."""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, ValidationError, computed_field

from domain.agents import sentences
from domain.agents.agents import AgentFields
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant, unsaved_variant
from domain.base import Model, Record, Slug, replace
from domain.evaluations.usage import Usage
from domain.jobs import MODEL_CALLS, WHOLE_SUITE, Activity, AgentWorkflowInput, Ending, Job, OutboxEntry
from domain.messages import phrase
from domain.proposals.proposals import ProposedChange, ProposedRules, candidate
from domain.verdicts.comparisons import Verdict

IMPROVE_AGENT = "ImproveAgent"

FEWEST_CASES = 4
PROPOSER_ROUNDS = 2

Stage = Literal["measuring", "proposing", "trying", "judging"]
STAGES: dict[Stage, str] = {
    "measuring": "Finding the cases that fail.",
    "proposing": "Asking for changes.",
    "trying": "Trying the changes on the cases that were shown.",
    "judging": "Judging the best change on the held-back cases.",
}
Outcome = Literal[
    "proposed",
    "nothing_fails",
    "too_few_failures",
    "nothing_helps",
    "not_confirmed",
    "breaks_cases",
    "inconclusive",
    "budget_spent",
    "agent_changed",
]
OUTCOMES: dict[Outcome, str] = {
    "proposed": "A change did better on cases that its proposer never saw, and is filed as a proposal.",
    "nothing_fails": "No case failed, so there is nothing to improve.",
    "too_few_failures": "Only one input fails, so none can be held back. Add cases like it.",
    "nothing_helps": "None of the proposer's changes helped on the cases that it was shown.",
    "not_confirmed": "The best change helped on the cases that were shown, but not on the held-back ones.",
    "breaks_cases": "The best change made held-back cases worse.",
    "inconclusive": "Errors or the budget left some held-back cases unconfirmed.",
    "budget_spent": "The budget of model calls ran out before there was a verdict.",
    "agent_changed": "The agent was edited meanwhile, so the verdict is not about its latest version.",
}
_FILED_ANYWAY = phrase(
    "The agent was edited meanwhile. The change still fits and is filed as a proposal, but its verdict is "
    "about the earlier version."
)

Section = Literal["constraints", "completion", "prompt"]
Flaw = Literal["changes_nothing", "changes_variables", "past_a_limit"]
# Wider than a placeholder, as the agent's own backend may fill in `{{ user.name | title }}`.
_VARIABLE = re.compile(r"\{\{([^{}]*)\}\}")


class NewImprovement(Model):
    budget: Annotated[int, Field(ge=1, le=100_000)] = 2_000
    """The most model calls: the agent's, the judge's and the proposer's together."""
    proposer: ModelSettings = ModelSettings()
    """The model that suggests changes. By default the agent's own, which has seen the cases anyway."""
    judge: ModelSettings = ModelSettings()


def rules_by_section(agent: AgentFields) -> dict[Section, list[str]]:
    """Where a rule may go, and what it may replace there. A hand-written prompt's rules are its sentences."""
    if agent.is_hand_written:
        return {"prompt": sentences.passages(agent.prompt.text)}
    return {"constraints": agent.definition.constraints, "completion": agent.definition.completion}


class Candidate(Record):
    """One rule, added to a section or put in the place of another."""

    problem: str = ""
    section: Section = "constraints"
    rule: str
    replaces: str = ""
    dropped: Flaw | Literal["copies_a_case", "over_budget"] | None = None
    """Why it was not tried."""
    evaluation_id: str | None = None
    fixed: int | None = None
    """How many of the shown cases passed with it."""
    broken: int | None = None
    """How many cases that had passed failed with it."""
    chosen: bool = False

    @property
    def gain(self) -> int:
        return (self.fixed or 0) - (self.broken or 0)

    def change(self, agent: AgentFields) -> ProposedChange:
        if self.section == "prompt":
            text = agent.prompt.text
            if self.replaces:
                return ProposedChange(prompt=sentences.replaced(text, self.replaces, self.rule))
            return ProposedChange(prompt=sentences.extended(text, self.rule))
        present: list[str] = getattr(agent.definition, self.section)
        if self.replaces:
            rules = [self.rule if rule == self.replaces else rule for rule in present]
        else:
            rules = [*present, self.rule]
        return ProposedChange(definition=ProposedRules.model_validate({self.section: rules}))

    def flaw(self, agent: AgentFields) -> Flaw | None:
        """Why the change cannot be made to this agent."""
        present, before = rules_by_section(agent).get(self.section), agent.prompt.text
        if present is None or self.rule in present:
            return "changes_nothing"
        if self.replaces not in present if self.replaces else self.rule in before:
            return "changes_nothing"
        try:
            after = candidate(agent, self.change(agent)).prompt.text
        except ValidationError:
            return "past_a_limit"
        had, has = (Counter(map(str.strip, _VARIABLE.findall(text))) for text in (before, after))
        return None if had <= has and had.keys() == has.keys() else "changes_variables"


class Improvement(NewImprovement, Job):
    model_config = Job.model_config

    status: Literal["running"] | Ending = "running"
    stage: Stage = "measuring"
    agent_id: str
    agent_version: int
    suite_revision: str
    cases: int
    """In the suite."""
    shown: list[str] = Field(default_factory=list)
    """The names of the cases that the proposer saw."""
    held_back: int = 0
    """How many cases judged the chosen candidate."""
    candidates: list[Candidate] = Field(default_factory=list)
    comparison_id: str | None = None
    verdict: Verdict | None = None
    """On the held-back cases."""
    outcome: Outcome | None = None
    proposal_id: str | None = None
    calls: int = 0
    """Spent of the budget."""
    usage: Usage = Usage()
    """Complete once it has ended."""

    @property
    def stage_number(self) -> int:
        return list(STAGES).index(self.stage) + 1

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        if self.outcome == "agent_changed" and self.proposal_id:
            return _FILED_ANYWAY
        return OUTCOMES[self.outcome] if self.outcome else self.error or STAGES[self.stage]


class Split(Record):
    """Case ids. Only `shown` may reach the proposer."""

    shown: list[int] = Field(default_factory=list)
    failing: list[int] = Field(default_factory=list)
    passing: list[int] = Field(default_factory=list)


class ImprovementState(Improvement):
    """An improvement as its activities need it."""

    agent: AgentFields
    """As it was at the start."""
    skill_texts: dict[str, str]
    calls_per_case: float
    """An estimate, to size each stage by. The budget itself is metered call by call."""
    baseline_id: str | None = None
    split: Split = Split()
    rounds: int = 0
    """How often the proposer has answered."""
    step: int = 0
    """The last step that was taken, so that a retry does not take it again."""

    @property
    def answers_left(self) -> int:
        return int((self.budget - self.calls) / self.calls_per_case)

    @property
    def base(self) -> Variant:
        return replace(self._variant(self.agent), version=self.agent_version)

    def variant_with(self, tried: Candidate) -> Variant:
        return self._variant(candidate(self.agent, tried.change(self.agent)))

    def _variant(self, fields: AgentFields) -> Variant:
        return replace(unsaved_variant(self.agent_id, fields), skill_texts=self.skill_texts)


class ImproveAgentInput(NewImprovement, AgentWorkflowInput):
    improvement_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class ImprovementStep(Record):
    improvement_id: str
    number: int


class StepPlan(Record):
    improvement_id: str
    agent_id: str
    agent_version: int
    stage: Stage
    children: list[OutboxEntry] = Field(default_factory=list)
    ended: Improvement | None = None


BEGIN_IMPROVEMENT = Activity[ImproveAgentInput, StepPlan]("begin_improvement", WHOLE_SUITE)
ADVANCE_IMPROVEMENT = Activity[ImprovementStep, StepPlan]("advance_improvement", WHOLE_SUITE)
ASK_PROPOSER = Activity[ImprovementStep, StepPlan]("ask_proposer", MODEL_CALLS)
CANCEL_IMPROVEMENT = Activity[str, str]("cancel_improvement", WHOLE_SUITE)
