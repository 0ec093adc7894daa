"""Proposals: changes to an agent's meaning that anyone may suggest and only a person applies."""

from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.agents.definitions import Definition, PromptText, Rules
from domain.agents.diffs import Matcher
from domain.agents.versions import Snapshot
from domain.base import Json, Model, Name, Note, Record, Slug, Text
from domain.errors import Conflict, Invalid
from domain.jobs import FEW_QUERIES, Activity, Job, WorkflowInput
from domain.paging import Paging

REVIEW_PROPOSAL = "ReviewProposal"
WORKFLOW_ID_PREFIX = "proposal-"
SETTLED = "settled"
CITED_RUNS = 20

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


class NewProposal(ProposedChange):
    problem: Explanation
    change: Explanation
    effect: Explanation
    evidence: Json = None
    evidence_run_ids: Annotated[list[Slug], Field(max_length=CITED_RUNS)] = Field(default_factory=list)
    """Runs of the agent that show the problem."""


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

    def needs_another(self, actor: Actor, agent: Agent) -> bool:
        """On a protected agent nobody applies their own proposal, or one from a run that they started."""
        return agent.protected and actor.subject in (self.author, self.run_author)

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


def rebased(proposal: Proposal, base: Snapshot, agent: AgentFields) -> ProposedChange:
    """Carries what the proposal adds to and removes from its base onto the agent as it is now."""
    proposed, then, now = proposal.definition, base.definition, agent.definition
    rules = {
        "constraints": _carry(then.constraints, proposed.constraints, now.constraints),
        "completion": _carry(then.completion, proposed.completion, now.completion),
    }
    text = proposal.prompt
    return ProposedChange(
        description=_merge("description", base.description, proposal.description, agent.description),
        definition=ProposedRules.model_validate(rules),
        prompt=text and _merge("prompt", base.compiled_prompt, text, agent.prompt.text),
    )


def _carry(base: list[str], proposed: list[str], current: list[str]) -> list[str]:
    kept = [rule for rule in current if rule in proposed or rule not in base]
    return kept + [rule for rule in proposed if rule not in base and rule not in kept]


def _merge(field: str, base: str, proposed: str, current: str) -> str:
    """Merges line by line, and refuses where both sides changed the same lines."""
    lines = base.split("\n")
    edits = sorted(_line_edits(lines, proposed) | _line_edits(lines, current))
    if any(start < end or start == earlier for (earlier, end, _), (start, _, _) in pairwise(edits)):
        raise Conflict(
            "{field}: the proposal and a later edit changed the same text. File a new proposal.",
            field=field,
            code="rebase_conflict",
        )
    for start, end, replacement in reversed(edits):
        lines[start:end] = replacement
    return "\n".join(lines)


def _line_edits(base: list[str], text: str) -> set[tuple[int, int, tuple[str, ...]]]:
    lines = text.split("\n")
    opcodes = Matcher(base, lines).get_opcodes()
    return {
        (start, end, tuple(lines[first:last])) for tag, start, end, first, last in opcodes if tag != "equal"
    }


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
