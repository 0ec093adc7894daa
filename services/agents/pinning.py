"""Fills in what the names in a variant stand for today, so that later edits do not change it."""

from domain.access.actors import UNNAMED
from domain.agents.agents import Agent
from domain.agents.variants import Variant
from domain.base import replace
from domain.runs.skills import skill_texts
from services.access import users
from services.runs import resources
from services.runtime.backend import Tx
from store import workers


async def with_skills(tx: Tx, agent: Agent, variant: Variant) -> Variant:
    """Only those that all who see the agent may read, as they can all read the variant."""
    if not variant.unpinned_skills:
        return variant
    unit = await users.require_unit(tx, agent.org_unit_id)
    reader = replace(UNNAMED, lineage=tuple(unit.lineage) if unit else ())
    found = await resources.skills.table.get_each(tx, reader, variant.unpinned_skills)
    return replace(variant, skill_texts=variant.skill_texts | skill_texts(list(found.values())))


def require_skills(variant: Variant) -> Variant:
    """An evaluation without them would measure something that never runs."""
    if missing := variant.unpinned_skills:
        raise resources.skills.unknown(missing[0])
    return variant


async def for_release(tx: Tx, agent: Agent, variant: Variant) -> Variant:
    model = (await workers.defaults(tx)).resolve(variant).model
    return await with_skills(tx, agent, replace(variant, model=model))
