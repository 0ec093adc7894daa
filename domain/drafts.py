"""Drafting: what a model is asked to turn a description into, and how its answer is tidied."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, StringConstraints, field_validator, model_validator
from pydantic_core import PydanticUseDefault

from domain import limits
from domain.access import Actor
from domain.agents import Agent, AgentFields, MeaningField
from domain.base import Model, Name, Note, Record, Slug, clip
from domain.definitions import CAPABILITIES, Capabilities, Definition, Rules, SandboxProfile
from domain.errors import Invalid, NotFound
from domain.jobs import JobRecord, WorkflowInput
from domain.rebuilds import FieldChange, brief

DRAFT_AGENT = "DraftAgent"
BEGIN_DRAFT = "begin_draft"
WRITE_DRAFT = "write_draft"

MEANING_FIELDS: tuple[MeaningField, ...] = get_args(MeaningField)
Provenance = Literal["stated", "inferred", "needs_answer"]
Filled = Annotated[Note, StringConstraints(min_length=1)]


class NewDraft(Model):
    description: Note = ""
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


class Draft(JobRecord, DraftContent):
    status: Literal["running", "completed", "failed", "cancelled"]
    org_unit_id: str | None
    request: NewDraft
    base: Agent | None = Field(default=None, exclude=True)
    """For a rebuild: the agent when it began."""

    @property
    def brief(self) -> str:
        return brief(self.base, self.request.description) if self.base else self.request.description


def require_visible(draft: Draft | None, actor: Actor, draft_id: str) -> Draft:
    """A draft is its author's unit's, and a rebuild also quotes its agent."""
    is_theirs = draft and actor.owns(draft.org_unit_id) and actor.has_role("writer")
    if not (draft and is_theirs and actor.sees(draft.base.org_unit_id if draft.base else None)):
        raise NotFound("There is no draft “{id}”.", id=draft_id)
    return draft


def require_completed(draft: Draft) -> Draft:
    if draft.status != "completed":
        raise Invalid("draft_id: this draft is not complete.")
    return draft


INSTRUCTIONS = """\
Turn the user's description of an AI agent into its definition. Write in the language of the description.
Answer with one JSON object with these keys:
- name: two or three words.
- description: one sentence on what the agent is responsible for.
- capabilities: read_files, modify_files, run_commands, network, skills and knowledge, each true or false. \
False for what the description rules out or the job does not need.
- constraints: up to five short, unambiguous rules that the agent must keep to.
- completion: one to three things that it can check before it says the work is done.
- sandbox: "restricted" (only reads), "standard" (writes and runs commands) or "privileged" (network too).
- questions: {questions}
Use few words. No steps, no tool names, no adjectives of style, nothing contradictory, nothing that a \
language model cannot do."""
_ASK = (
    "up to three {field, question} objects, only where the description leaves something important open. "
    "The field is one of the first five keys."
)


def instructions(final: bool) -> str:
    return INSTRUCTIONS.format(questions="an empty list." if final else _ASK)


def _object(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _text(length: int) -> dict[str, object]:
    return {"type": "string", "maxLength": length}


# Everything is bounded, or a small model may never stop.
SCHEMA = _object(
    name=_text(60),
    description=_text(400),
    capabilities=_object(**{name: {"type": "boolean"} for name in CAPABILITIES if name != "delegation"}),
    constraints={"type": "array", "items": _text(240), "maxItems": 5},
    completion={"type": "array", "items": _text(240), "minItems": 1, "maxItems": 3},
    sandbox={"type": "string", "enum": list(get_args(SandboxProfile))},
    questions={
        "type": "array",
        "items": _object(field={"type": "string", "enum": list(MEANING_FIELDS)}, question=_text(200)),
        "maxItems": 3,
    },
)


class DraftReply(Record):
    """A model's answer. Only the purpose is indispensable."""

    name: Note = ""
    description: Filled
    capabilities: dict[str, bool] = Field(default_factory=dict)
    constraints: Rules = Field(default_factory=list)
    completion: Rules = Field(default_factory=list)
    sandbox: Note = ""
    questions: list[dict[str, Note]] = Field(default_factory=list)

    @field_validator(
        "name", "capabilities", "constraints", "completion", "sandbox", "questions", mode="before"
    )
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        if value is None:
            raise PydanticUseDefault
        return value

    def tidied(self, description: str, final: bool, model: str) -> DraftContent:
        asked = [
            each for each in self.questions if each.get("field") in MEANING_FIELDS and each.get("question")
        ]
        questions = [] if final else [Question.model_validate(each) for each in asked[:3]]
        granted = {name: self.capabilities[name] for name in CAPABILITIES if name in self.capabilities}
        content = DraftContent(
            name=clip(self.name or " ".join(self.description.split()[:5]), limits.NAME_CHARACTERS),
            description=self.description,
            capabilities=Capabilities.model_validate(granted | {"delegation": False}),
            constraints=list(dict.fromkeys(self.constraints)),
            completion=list(dict.fromkeys(self.completion)),
            suggested=Suggested.model_validate(
                {
                    "model": model,
                    "sandbox": self.sandbox if self.sandbox in get_args(SandboxProfile) else None,
                }
            ),
            questions=questions,
            generator_model=model,
        )
        return content.model_copy(update={"provenance": _provenance(content, description)})


def _provenance(draft: DraftContent, description: str) -> dict[MeaningField, Provenance]:
    """A field is stated when most of its words are the user's: a model's own claim could not be checked."""
    told, open_fields = _stems(description), {question.field for question in draft.questions}
    marks: dict[MeaningField, Provenance] = {}
    for field, value in draft.fields().meaning.items():
        used = set() if field == "capabilities" else _stems(str(value))
        stated = bool(used) and len(used & told) >= 0.6 * len(used)
        marks[field] = "needs_answer" if field in open_fields else "stated" if stated else "inferred"
    return marks


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.casefold())}
