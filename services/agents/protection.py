"""What a save must do for a protected agent. releases.py has promotion and rollback."""

from domain.access.actors import Actor
from domain.access.events import change
from domain.agents.agents import Agent, AgentFields
from domain.agents.definitions import Bindings
from domain.agents.releases import NewRelease, Release
from domain.agents.variants import Variant, latest_variant
from services.access import events
from services.agents import pinning
from services.runtime.backend import Tx
from store.agents import releases
from store.suites import suites

# The version stands for its text.
_RELEASED = {"version", "capabilities", "variables", *Bindings.model_fields}


def require_may_save(actor: Actor, agent: Agent, fields: AgentFields) -> None:
    # Moving the agent to another unit hides the live release from its current callers.
    if agent.protected and (not fields.protected or fields.org_unit_id != agent.org_unit_id):
        actor.require_may_decide(agent.org_unit_id, "operator")


async def protect(tx: Tx, actor: Actor, agent: Agent) -> None:
    """Releases what is live, so that protecting changes nothing that is served."""
    actor.require_role("operator")
    last = await releases.latest(tx, agent.id)
    previous = last.number if last else None
    variant = await pinning.for_release(tx, agent, latest_variant(agent))
    await publish(tx, actor, NewRelease(action="protect", variant=variant, previous=previous), variant)


async def publish(tx: Tx, actor: Actor, new: NewRelease, replaced: Variant) -> Release:
    suite = await suites.current(tx, new.variant.agent_id)
    release = await releases.add(tx, new, actor.subject, suite.revision)
    details = release.model_dump(include={"number", "version", "action", "reason", "verdict"})
    details |= change(replaced.model_dump(include=_RELEASED), new.variant.model_dump(include=_RELEASED))
    await events.record(tx, actor.subject, "agent.released", release.agent_id, **details)
    return release
