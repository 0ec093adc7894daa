"""Capabilities that are switched on, but have no effect."""

from typing import Literal

from domain.agents.agents import AgentFields
from domain.agents.definitions import CAPABILITIES, Capability
from domain.base import replace

Overruled = dict[Capability, Literal["tools", "sandbox_profile"]]
"""With the field that overrules each."""


def overruled(agent: AgentFields) -> Overruled:
    intent, allowed = agent.definition.capabilities, agent.allowed
    by_profile = replace(agent, tools=[]).allowed
    return {
        name: "tools" if by_profile.allows(name) else "sandbox_profile"
        for name in CAPABILITIES
        if intent.allows(name) and not allowed.allows(name)
    }
