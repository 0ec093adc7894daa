"""A variant: everything that decides how an agent behaves, pinned so that later edits do not touch it."""

from operator import not_

from pydantic import Field

from domain.agents.agents import Agent, AgentFields
from domain.agents.compiler import Source, placeholders, prompt_source
from domain.agents.definitions import Bindings, Capabilities
from domain.agents.versions import Version
from domain.base import Record, replace
from domain.evaluations.targets import Target


class Variant(Bindings, Record):
    agent_id: str
    version: int | None
    """None for a change that is not saved."""
    proposal_id: str | None = None
    source: Source
    prompt: str
    variables: list[str]
    skill_texts: dict[str, str] = Field(default_factory=dict)
    """By name. Runs and evaluations add them to the system message, after the prompt."""
    capabilities: Capabilities
    """Effective when it was pinned. A run cuts them down further to what the agent may do by then."""
    target: Target | None = Field(default=None, exclude_if=not_)
    """What answers in the place of the provider."""

    @property
    def identity(self) -> dict[str, object]:
        return super().identity | (
            {"target": [self.target.name, self.target.revision]} if self.target else {}
        )

    @property
    def unpinned_skills(self) -> list[str]:
        return (
            [name for name in self.skills if name not in self.skill_texts] if self.capabilities.skills else []
        )

    def acts_like(self, other: "Variant") -> bool:
        """Whether what was measured of one holds for the other. Bindings change without making a version."""
        return vars(self) == vars(other) or self._behaviour() == other._behaviour()

    def _behaviour(self) -> dict[str, object]:
        used = placeholders(self.prompt) & set(self.variables)
        return vars(self) | {"variables": used, "proposal_id": None}


def unsaved_variant(agent_id: str, fields: AgentFields, proposal_id: str | None = None) -> Variant:
    text, source = fields.prompt
    return Variant(
        **fields.settable(),
        agent_id=agent_id,
        version=None,
        proposal_id=proposal_id,
        source=source,
        prompt=text,
        capabilities=fields.allowed,
    )


def latest_variant(agent: Agent) -> Variant:
    return replace(unsaved_variant(agent.id, agent), version=agent.definition_version)


def version_variant(agent: Agent, version: Version) -> Variant:
    """A version's stored text, with the agent's bindings of today."""
    is_latest = version.version == agent.definition_version
    return Variant(
        **{name: getattr(agent, name) for name in Bindings.model_fields},
        agent_id=agent.id,
        version=version.version,
        source=prompt_source(version.definition, version.system_prompt),
        prompt=version.compiled_prompt,
        variables=agent.variables if is_latest else sorted({*version.variables, *agent.variables}),
        # What the agent is allowed is already cut down by its bindings.
        capabilities=version.definition.capabilities & agent.allowed,
    )
