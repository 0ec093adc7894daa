"""Versions: when a save makes one, what it keeps, and how two differ."""

from datetime import datetime
from typing import Any, Literal

from domain.agents.agents import AgentFields
from domain.agents.definitions import CAPABILITIES, Definition
from domain.agents.diffs import Matcher, unified
from domain.base import Record

PromptSource = Literal["manual", "ai", "builtin", "proposal", "restore"]


class Snapshot(Record):
    name: str
    description: str
    definition: Definition
    system_prompt: str
    variables: list[str]
    compiled_prompt: str
    """The effective text, whichever its source."""

    @staticmethod
    def of(agent: AgentFields) -> "Snapshot":
        return Snapshot(**agent.settable(), compiled_prompt=agent.prompt.text)


class Version(Snapshot):
    agent_id: str
    version: int
    prompt_source: PromptSource
    generator_model: str | None
    author: str
    created_at: datetime


class Change(Record):
    field: str
    before: Any
    after: Any
    added: list[str] | None = None
    removed: list[str] | None = None


class Diff(Record):
    changes: list[Change]
    prompt_diff: str
    """A unified diff of the effective prompts."""


def needs_version(latest: Snapshot, saved: Snapshot) -> bool:
    return any(
        getattr(latest, field) != getattr(saved, field)
        for field in ("description", "definition", "compiled_prompt")
    )


def restoring(version: Snapshot, agent: AgentFields) -> AgentFields:
    """The agent with an old version's text. It keeps its capabilities, so no revoked one returns."""
    old = version.model_dump(include={"name", "description", "definition", "system_prompt"})
    del old["definition"]["capabilities"]
    return agent.edited(old | {"variables": sorted({*version.variables, *agent.variables})})


def changes(before: Snapshot | None, after: Snapshot) -> list[Change]:
    return changes_between(_fields(before or _EMPTY), _fields(after))


def changes_between(old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    found = []
    for field, value in new.items():
        if value == old[field]:
            continue
        added = removed = None
        if isinstance(value, list):
            added = [item for item in value if item not in old[field]]
            removed = [item for item in old[field] if item not in value]
        found.append(Change(field=field, before=old[field], after=value, added=added, removed=removed))
    return found


def aligned(before: list[str], after: list[str]) -> list[tuple[Literal["-", "+", " "], str]]:
    """Both lists as one. An item that moved is removed from its old place, and added at its new one."""
    lines: list[tuple[Literal["-", "+", " "], str]] = []
    for kind, start, end, first, last in Matcher(before, after).get_opcodes():
        if kind == "equal":
            lines += [(" ", item) for item in before[start:end]]
        else:
            lines += [("-", item) for item in before[start:end]]
            lines += [("+", item) for item in after[first:last]]
    return lines


def changed_field_names(before: Snapshot | None, after: Snapshot) -> list[str]:
    old = _fields(before or _EMPTY)
    return [field for field, value in _fields(after).items() if value != old[field]]


def diff(before: Snapshot | None, after: Snapshot) -> Diff:
    text = prompt_diff((before or _EMPTY).compiled_prompt, after.compiled_prompt)
    return Diff(changes=changes(before, after), prompt_diff=text)


def prompt_diff(before: str, after: str) -> str:
    return "\n".join(unified(before, after))


def _fields(snapshot: Snapshot) -> dict[str, Any]:
    definition = snapshot.definition
    return {
        "name": snapshot.name,
        "description": snapshot.description,
        **{f"capabilities.{name}": definition.capabilities.allows(name) for name in CAPABILITIES},
        "constraints": definition.constraints,
        "completion": definition.completion,
        "prompt_override": definition.prompt_override,
        "system_prompt": snapshot.system_prompt,
    }


_EMPTY = Snapshot(
    name="", description="", definition=Definition(), system_prompt="", variables=[], compiled_prompt=""
)
