"""Looks up an agent's variants: the live one, a numbered version, or an unsaved edit."""

import asyncio

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentEdit
from domain.agents.previews import Preview, preview
from domain.agents.releases import as_served
from domain.agents.variants import Variant, latest_variant, unsaved_variant, version_variant
from domain.base import replace
from domain.errors import Invalid, NotFound
from domain.verdicts.comparisons import NewSide
from services.agents import agents, versions
from services.agents.pinning import with_skills
from services.runtime.backend import Tx
from store.agents import releases


async def live(tx: Tx, agent: Agent) -> Variant:
    """What `/prompt` serves and runs use."""
    if agent.protected:
        return as_served((await releases.live(tx, agent.id)).variant, agent)
    return await numbered(tx, agent, 0)


async def numbered(tx: Tx, agent: Agent, number: int) -> Variant:
    """For a version named in a request's body, where 0 means the latest."""
    try:
        variant = (
            version_variant(agent, await versions.of(tx, agent, number)) if number else latest_variant(agent)
        )
    except NotFound as error:
        raise Invalid(error.template, code=error.code, **error.values) from None
    return await with_skills(tx, agent, variant)


async def of_side(tx: Tx, agent: Agent, side: NewSide) -> Variant:
    if side.agent is not None:
        variant = await with_skills(tx, agent, unsaved_variant(agent.id, agent.edited(side.agent)))
    else:
        variant = await (live(tx, agent) if side.version == "live" else numbered(tx, agent, side.version))
    if side.prompt:
        variant = replace(variant, prompt=side.prompt, source="override", version=None)
    return variant.overridden_by(side)


async def served(tx: Tx, actor: Actor, agent_id: str, number: int | None = None) -> Variant:
    agent = await agents.find(tx, actor, agent_id)
    if not number:
        return await live(tx, agent)
    return await with_skills(tx, agent, version_variant(agent, await versions.of(tx, agent, number)))


async def preview_edit(tx: Tx, actor: Actor, agent_id: str, edit: AgentEdit) -> Preview:
    agent = await agents.find(tx, actor, agent_id)
    return await asyncio.to_thread(preview, await live(tx, agent), agent.edited(edit.changes()))
