"""An agent's fields, and how a partial edit is merged into them."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from anyascii import anyascii
from pydantic import AfterValidator, Field, StringConstraints, computed_field

from domain.agents.compiler import Prompt, Source, effective_prompt, prompt_source
from domain.agents.definitions import Bindings, Capabilities, Definition, PromptText, effective_capabilities
from domain.base import Name, Note, Record, Slug, Text
from domain.edits import ignoring
from domain.paging import Paging

MeaningField = Literal["name", "description", "capabilities", "constraints", "completion"]
Variable = Annotated[str, StringConstraints(pattern=r"^\w{1,64}$")]
Label = Annotated[Text, StringConstraints(max_length=200)]
Labels = Annotated[
    dict[Name, Label | None],
    Field(max_length=100),
    AfterValidator(lambda labels: {key: value for key, value in labels.items() if value is not None}),
]

# These would collide with routes under /agents/.
RESERVED_IDS = frozenset({"builtins", "draft", "drafts"})


class AgentFields(Bindings):
    name: Name
    description: Note = ""
    """The agent's purpose."""
    definition: Definition = Definition()
    system_prompt: PromptText = ""
    """A prompt written by hand before the agent had a definition."""
    variables: Annotated[list[Variable], Field(max_length=100)] = Field(default_factory=list)
    labels: Labels = Field(default_factory=dict)
    org_unit_id: Slug | None = None
    protected: bool = False
    """While it is set, only a promotion or a rollback changes what is live."""

    @property
    def allowed(self) -> Capabilities:
        return effective_capabilities(self.definition.capabilities, self)

    @property
    def prompt(self) -> Prompt:
        return effective_prompt(
            self.name, self.description, self.definition, self.system_prompt, self.allowed
        )

    @property
    def is_hand_written(self) -> bool:
        return bool(self.definition.prompt_override or self.system_prompt)

    @property
    def meaning(self) -> dict[MeaningField, object]:
        return {
            "name": self.name,
            "description": self.description,
            "capabilities": self.definition.capabilities,
            "constraints": self.definition.constraints,
            "completion": self.definition.completion,
        }

    def settable(self) -> dict[str, Any]:
        return self.model_dump(include=set(AgentFields.model_fields))

    def edited(self, changes: dict[str, Any]) -> "AgentFields":
        """Whatever `changes` leaves out, at any depth, is kept."""
        return AgentFields.model_validate(_deep_merge(self.settable(), changes))


class NewAgent(AgentFields):
    id: Slug | None = None
    """Made from the name when absent."""
    draft_id: Slug | None = None
    """The draft that these fields came from, so that the version credits its model."""


class Agent(AgentFields, Record):
    id: str
    definition_version: int
    live_version: int
    """The latest version, or a protected agent's released one."""
    template: str | None
    """The template that it was made from, and can be reset to."""
    revision: int
    """Counts every change, and is the ETag."""
    hand_edited: list[MeaningField]
    """The fields whose present value a person chose, not a draft or a template."""
    created_at: datetime
    updated_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def effective_capabilities(self) -> Capabilities:
        return self.allowed

    @computed_field  # type: ignore[prop-decorator]
    @property
    def source(self) -> Source:
        return prompt_source(self.definition, self.system_prompt)


class AgentEdit(AgentFields):
    """Only what is given changes. A label set to null is removed."""

    name: Name = "unchanged"
    labels: Annotated[dict[Name, Label | None], Field(max_length=100)] = Field(default_factory=dict)

    _read_only = ignoring(*{*Agent.model_fields, *Agent.model_computed_fields} - {*AgentFields.model_fields})

    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class AgentQuery(Paging):
    search: Text | None = None
    """Part of the id, name or purpose."""
    label: Text | None = None
    """`key` or `key=value`."""


def id_from_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", anyascii(name).lower())[:60].strip("-") or "agent"


def changed_meaning(before: AgentFields, after: AgentFields) -> set[MeaningField]:
    return {field for field, value in after.meaning.items() if value != before.meaning[field]}


def _deep_merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _deep_merge(base[key], value) if isinstance(value, dict) and key in base else value
        for key, value in changes.items()
    }
