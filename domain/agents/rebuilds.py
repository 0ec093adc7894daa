"""Rebuild: a fresh draft compared with an agent, and accepted field by field."""

from typing import Any, Literal

from pydantic import Field

from domain.agents.agents import Agent, AgentFields, MeaningField, changed_meaning
from domain.agents.definitions import Capabilities
from domain.agents.overruling import Overruled, overruled
from domain.base import Model, Record
from domain.errors import Conflict, Invalid


class FieldChange(Record):
    field: MeaningField
    before: Any
    after: Any
    hand_edited: bool
    """A person chose the present value, so only a person can replace it."""
    overruled: Overruled = Field(default_factory=dict)
    """The capabilities that would be on with no effect, and the agent's field that overrules each."""


class Acceptance(Model):
    fields: list[MeaningField] = Field(default_factory=list)
    """The fields to take from the draft. The others stay."""
    hand_written: Literal["keep", "discard"] | None = None
    """What becomes of a hand-written prompt. A legacy agent needs the choice; kept, it is the override."""


def brief(agent: AgentFields, description: str) -> str:
    """The text to draft from. It includes a hand-written prompt, which may be the only stated purpose."""
    parts = [description or agent.description, agent.prompt.text if agent.is_hand_written else ""]
    return "\n\n".join(filter(None, parts))


def field_changes(agent: Agent, drafted: AgentFields) -> list[FieldChange]:
    # A draft never changes delegation.
    delegation = {"capabilities": {"delegation": agent.definition.capabilities.delegation}}
    drafted = drafted.edited({"definition": delegation})
    in_vain = overruled_in(agent, drafted.definition.capabilities)
    changed = changed_meaning(agent, drafted)
    return [
        FieldChange(
            field=field,
            before=agent.meaning[field],
            after=value,
            hand_edited=field in agent.hand_edited,
            overruled=in_vain if field == "capabilities" else {},
        )
        for field, value in drafted.meaning.items()
        if field in changed
    ]


def overruled_in(agent: AgentFields, drafted: Capabilities) -> Overruled:
    """A rebuild leaves the sandbox profile and the list of tools as they are."""
    return overruled(agent.edited({"definition": {"capabilities": drafted.model_dump()}}))


def accepting(agent: Agent, base: Agent, changes: list[FieldChange], choice: Acceptance) -> AgentFields:
    """Applies the chosen changes. Refuses to overwrite a field edited since `base`, which the diff showed."""
    if not (choice.fields or choice.hand_written):
        raise Invalid("fields: name at least one field to accept.")
    fields = agent.edited(_prompt_edit(agent, base, choice))
    for change in changes:
        if change.field in choice.fields:
            edit: dict[str, Any] = {change.field: change.after}
            fields = fields.edited(edit if change.field in ("name", "description") else {"definition": edit})
    if conflicts := changed_meaning(base, agent) & changed_meaning(agent, fields):
        raise _stale(min(conflicts))
    return fields


def _prompt_edit(agent: Agent, base: Agent, choice: Acceptance) -> dict[str, Any]:
    is_legacy = agent.prompt.source == "legacy"
    if is_legacy and choice.hand_written is None:
        raise Invalid(
            "hand_written: choose whether to keep this agent's prompt as the override, or to discard it.",
            code="choice_required",
        )
    if choice.hand_written == "discard" and agent.is_hand_written:
        if agent.prompt.text != base.prompt.text:
            raise _stale("hand_written")
        return {"system_prompt": "", "definition": {"prompt_override": ""}}
    return {"system_prompt": "", "definition": {"prompt_override": agent.system_prompt}} if is_legacy else {}


def _stale(field: str) -> Conflict:
    return Conflict(
        "{field}: this was edited after the rebuild began. Rebuild again.", field=field, code="rebuild_stale"
    )
