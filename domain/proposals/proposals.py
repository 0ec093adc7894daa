"""Proposals: changes to an agent's meaning that anyone may suggest and only a person applies."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from domain.agents.agents import Agent, AgentFields
from domain.agents.definitions import Definition, PromptText, Rules
from domain.base import Json, Model, Name, Note, Number, Record, Slug, Text
from domain.errors import Conflict, Invalid
from domain.jobs import FEW_QUERIES, Activity, Job, WorkflowInput
from domain.paging import Paging

REVIEW_PROPOSAL = "ReviewProposal"
WORKFLOW_ID_PREFIX = "proposal-"
SETTLED = "settled"
CITED_RUNS = 20
AMENDMENTS = 20
REJECTED_AT_ONCE = 100
SUMMARY = ("problem", "change", "effect")

ProposalStatus = Literal["pending", "applied", "rejected"]
Action = Literal["apply", "reject"]
DECIDED: dict[str, ProposalStatus] = {"apply": "applied", "reject": "rejected"}
Explanation = Annotated[Note, StringConstraints(min_length=1)]


class ProposedRules(Model):
    """A list that is left out is kept, and an empty one clears it."""

    constraints: Rules | None = None
    completion: Rules | None = None


class ProposedChange(Model):
    description: Note | None = None
    definition: ProposedRules = ProposedRules()
    prompt: Annotated[PromptText, StringConstraints(min_length=1)] | None = None
    """New text for an agent whose prompt is written by hand."""

    @property
    def parts(self) -> dict[str, Any]:
        """What is given, with the lists of rules beside the texts."""
        parts = {"description": self.description, **dict(self.definition), "prompt": self.prompt}
        return {name: value for name, value in parts.items() if value is not None}

    @staticmethod
    def of(parts: dict[str, Any]) -> "ProposedChange":
        rules = ProposedRules(constraints=parts.get("constraints"), completion=parts.get("completion"))
        return ProposedChange(
            description=parts.get("description"), definition=rules, prompt=parts.get("prompt")
        )


class NewProposal(ProposedChange):
    problem: Explanation
    change: Explanation
    effect: Explanation
    evidence: Json = None
    evidence_run_ids: Annotated[list[Slug], Field(max_length=CITED_RUNS)] = Field(default_factory=list)
    """Runs of the agent that show the problem."""


class Amendment(ProposedChange):
    """What is left out stays as the proposal has it."""

    revision: Number
    """The proposal's, when it was read. A list is given whole, so a stale one would undo a later edit."""
    problem: Explanation | None = None
    change: Explanation | None = None
    effect: Explanation | None = None
    comment: Note = ""
    resolve: bool = False
    """Needed if it has conflicts. They are settled as in its `draft`, or by what is given here."""


class Provenance(Record):
    """What filed a proposal for its author. Only the service sets it, whereas anyone writes `evidence`."""

    run_id: str | None = None
    run_author: str | None = None
    """Who started that run."""
    improvement_id: str | None = None


class Proposal(Provenance):
    model_config = Job.model_config

    id: str
    agent_id: str
    base_version: int
    description: str
    definition: Definition
    prompt: str | None
    problem: str
    change: str
    effect: str
    evidence: Any
    evidence_run_ids: list[str] = Field(default_factory=list)
    """Only ids: whoever reads the proposal sees those of the runs that they may see anyway."""
    status: ProposalStatus = "pending"
    author: str
    org_unit_id: str | None
    """The author's unit. A proposal may quote their runs, so only that unit and the agent's own see it."""
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    decided_at: datetime | None = None
    decided_by: str | None = None
    reason: str | None = None
    comparison_id: str | None
    workflow_id: str
    amended_by: list[str] = Field(default_factory=list)
    """The author of each amendment, oldest first."""
    auto_rebased: bool = False
    """Whether it came to `base_version`, or to its comparison, with nobody asking."""
    measured_for: str | None = Field(default=None, exclude=True)
    """A digest of the agent, its suite and the judge when its comparison was started."""
    change_digest: str | None = Field(default=None, exclude=True)
    """Duplicates share it."""

    def is_behind(self, agent: Agent) -> bool:
        return self.status == "pending" and self.base_version < agent.definition_version

    @property
    def proposed(self) -> ProposedChange:
        rules = ProposedRules(constraints=self.definition.constraints, completion=self.definition.completion)
        return ProposedChange(description=self.description, definition=rules, prompt=self.prompt)


class ProposalQuery(Paging):
    status: ProposalStatus | None = None


class Reason(Model):
    reason: Note | None = None
    """Needed to apply a proposal whose verdict is `regressed` or `mixed`."""
    comparison_id: Text | None = Field(default=None, exclude_if=lambda seen: seen is None)
    """The comparison that the person saw, or "" if there was none. It must still be the proposal's."""
    revision: Number | None = Field(default=None, exclude_if=lambda seen: seen is None)
    """The proposal's revision that the person saw. A new version of the agent or an amendment changes it."""


class Rejection(Model):
    ids: Annotated[list[Slug], Field(min_length=1, max_length=REJECTED_AT_ONCE)]
    reason: Note | None = None


class Applied(Record):
    agent: Agent
    proposal: Proposal


def candidate(agent: AgentFields, change: ProposedChange) -> AgentFields:
    """The agent as the change would leave it. Capabilities and bindings are always the agent's own."""
    edit: dict[str, Any] = change.model_dump(include={"description", "definition"}, exclude_none=True)
    source = agent.prompt.source
    if source in ("definition", "role"):
        if change.prompt is not None:
            raise Conflict(
                "prompt: this agent's prompt is compiled, so propose constraints or completion criteria.",
                code="prompt_is_compiled",
            )
        return agent.edited(edit)
    if agent.edited(edit).definition != agent.definition:
        raise Conflict(
            "definition: this agent's prompt is written by hand, so rules would have no effect. "
            "Propose new prompt text instead.",
            code="prompt_is_hand_written",
        )
    if change.prompt is not None and source == "override":
        edit["definition"]["prompt_override"] = change.prompt
    elif change.prompt is not None:
        edit["system_prompt"] = change.prompt
    return agent.edited(edit)


def require_effect(agent: AgentFields, proposed: AgentFields) -> None:
    if proposed.settable() == agent.settable():
        raise Invalid("This proposal would change nothing.", code="no_change")


class ReviewProposalInput(WorkflowInput):
    """Either `proposal_id`, or `agent_id` with the fields of a new proposal."""

    model_config = Model.model_config | {"extra": "allow"}

    proposal_id: Slug | None = None
    agent_id: Slug | None = None


class Decision(Reason):
    decided_by: Name


class Signal(Record):
    proposal_id: str
    action: Action | Literal["settled"]
    decision: Decision | None = None
    """None when the signal's payload was malformed."""
    is_update: bool = False
    """Its sender is told of a refusal, so no event needs to record it."""


class Review(Record):
    """A proposal without its text, as workflow history may hold it."""

    id: str
    agent_id: str
    base_version: int
    status: ProposalStatus
    decided_by: str | None
    comparison_id: str | None
    is_open: bool
    """False once it is decided, or its agent is deleted."""
    ignored: str | None = None
    """Why the last signal had no effect."""
    ignored_code: str | None = None


BEGIN_REVIEW = Activity[ReviewProposalInput, Review]("begin_review", FEW_QUERIES)
HANDLE_SIGNAL = Activity[Signal, Review]("handle_signal", FEW_QUERIES)
