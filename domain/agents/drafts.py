"""A draft's request and record. drafting.py has the exchange with the model."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields, MeaningField
from domain.agents.definitions import Capabilities, Definition, SandboxProfile
from domain.agents.rebuilds import FieldChange, brief
from domain.base import JsonObject, Model, Name, Note, Record, Slug
from domain.errors import Invalid, NotFound
from domain.jobs import FEW_QUERIES, MODEL_CALLS, Activity, Ending, Job, WorkflowInput

DRAFT_AGENT = "DraftAgent"

MEANING_FIELDS: tuple[MeaningField, ...] = get_args(MeaningField)
Provenance = Literal["stated", "inferred", "needs_answer"]
Filled = Annotated[Note, StringConstraints(min_length=1)]


class Answer(Model):
    question: Filled
    answer: Filled


class NewDraft(Model):
    description: Note = ""
    answers: Annotated[list[Answer], Field(max_length=20)] = Field(default_factory=list)
    """To the questions of an earlier draft."""
    agent_id: Slug | None = None
    """The agent to rebuild. Its purpose stands in for a missing description."""
    final: bool = False
    """Ask no more questions."""
    provider: Name | None = None
    model: Name | None = None

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if not (self.description or self.agent_id):
            raise Invalid("description: say what the agent is for")
        return self


class DraftAgentInput(NewDraft, WorkflowInput):
    draft_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class Question(Record):
    field: MeaningField
    question: Filled


class Suggested(Record):
    model: str | None = None
    sandbox: SandboxProfile | None = None


class DraftContent(Record):
    name: str = ""
    description: str = ""
    capabilities: Capabilities = Capabilities()
    constraints: list[str] = Field(default_factory=list)
    completion: list[str] = Field(default_factory=list)
    suggested: Suggested = Suggested()
    questions: list[Question] = Field(default_factory=list)
    provenance: dict[MeaningField, Provenance] = Field(default_factory=dict)
    generator_model: str | None = None
    changes: list[FieldChange] = Field(default_factory=list)
    """For a rebuild: the fields in which the draft differs from the agent."""

    def fields(self) -> AgentFields:
        definition = Definition(
            capabilities=self.capabilities, constraints=self.constraints, completion=self.completion
        )
        return AgentFields(name=self.name, description=self.description, definition=definition)


class HandEdits(Record):
    """What a person changed in the form of the draft whose questions they answered, valid or not."""

    draft_id: str
    values: JsonObject


class Draft(Job, DraftContent):
    status: Literal["running"] | Ending = "running"
    request: NewDraft
    base: Agent | None = Field(default=None, exclude=True)
    """For a rebuild: the agent when it began."""
    edits: HandEdits | None = Field(default=None, exclude=True)

    @property
    def brief(self) -> str:
        return brief(self.base, self.request.description) if self.base else self.request.description


BEGIN_DRAFT = Activity[DraftAgentInput, str]("begin_draft", FEW_QUERIES)
WRITE_DRAFT = Activity[str, Draft]("write_draft", MODEL_CALLS)


def require_visible(draft: Draft | None, actor: Actor, draft_id: str) -> Draft:
    """Only the author's unit sees a draft. A rebuild quotes its agent, which must be visible too."""
    is_theirs = draft and actor.owns(draft.org_unit_id) and actor.has_role("writer")
    if not (draft and is_theirs and actor.sees(draft.base.org_unit_id if draft.base else None)):
        raise NotFound("There is no draft “{id}”.", id=draft_id)
    return draft


def require_completed(draft: Draft) -> Draft:
    if draft.status != "completed":
        raise Invalid("draft_id: this draft is not complete.")
    return draft
