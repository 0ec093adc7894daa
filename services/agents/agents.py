"""Agents: the one lookup that checks access, and the one path by which they change."""

import secrets
from collections.abc import Iterator
from typing import Any

from domain.access.actors import Actor, Role
from domain.access.events import change
from domain.agents.agents import (
    RESERVED_IDS,
    Agent,
    AgentEdit,
    AgentFields,
    MeaningField,
    NewAgent,
    changed_meaning,
    id_from_name,
)
from domain.agents.drafts import require_completed, require_visible
from domain.agents.starters import Starter
from domain.agents.versions import PromptSource, Snapshot, needs_version
from domain.errors import Conflict, Forbidden, NotFound, PreconditionFailed
from services.access import events, users
from services.agents import protection
from services.runtime import outbox
from services.runtime.backend import Tx
from store.agents import agents, drafts, versions

page = agents.page


async def find(tx: Tx, actor: Actor, agent_id: str, role: Role = "reader", *, lock: bool = False) -> Agent:
    """An agent that the actor may not see is reported as not found."""
    agent = await agents.get(tx, agent_id, lock=lock)
    if agent is None or not actor.sees(agent.org_unit_id):
        raise NotFound("There is no agent “{id}”.", id=agent_id)
    actor.require_role(role)
    return agent


async def find_to_change(tx: Tx, actor: Actor, agent_id: str, role: Role = "writer") -> Agent:
    """Locks the agent until the transaction ends, which serialises changes to it."""
    agent = await find(tx, actor, agent_id, role, lock=True)
    actor.require_owner(agent.org_unit_id)
    return agent


async def create(tx: Tx, actor: Actor, new: NewAgent, starter: Starter | None = None) -> Agent:
    actor.require_role("writer")
    fields = new if "org_unit_id" in new.model_fields_set else new.edited({"org_unit_id": actor.org_unit_id})
    await users.require_may_bind(tx, actor, fields.org_unit_id)
    source: PromptSource = "builtin" if starter else "manual"
    generated, generator_model = starter.fields() if starter else AgentFields(name="(none)"), None
    if new.draft_id:
        draft = require_completed(require_visible(await drafts.get(tx, new.draft_id), actor, new.draft_id))
        source, generated, generator_model = "ai", draft.fields(), draft.generator_model
    by_hand = sorted(changed_meaning(generated, fields))
    values = fields.settable() | {"hand_edited": by_hand, "template": starter.slug if starter else None}
    for agent_id in [new.id] if new.id else _candidate_ids(new.name):
        if agent_id not in RESERVED_IDS and (agent := await agents.add(tx, agent_id, values)):
            await _add_version(tx, actor, agent, source, generator_model)
            await events.record(tx, actor.subject, "agent.created", agent.id, name=agent.name, version=1)
            if agent.protected:
                await protection.protect(tx, actor, agent)
            return agent
    raise Conflict("id: “{id}” is taken, perhaps by a deleted agent.", id=new.id, code="id_taken")


async def update(tx: Tx, actor: Actor, agent_id: str, edit: AgentEdit, if_match: str | None = None) -> Agent:
    agent = await find_to_change(tx, actor, agent_id)
    require_match(if_match, agent.revision)
    return await save(tx, actor, agent, agent.edited(edit.changes()), "manual")


async def save(
    tx: Tx,
    actor: Actor,
    agent: Agent,
    fields: AgentFields,
    source: PromptSource,
    generator_model: str | None = None,
) -> Agent:
    """Every change goes through here. `agent` comes from `find_to_change`."""
    values, before = fields.settable(), agent.settable()
    latest = await versions.get(tx, agent.id, agent.definition_version)
    is_new_version = latest is None or needs_version(latest, Snapshot.of(fields))
    if values == before and not is_new_version:
        return agent
    if fields.org_unit_id != agent.org_unit_id:
        await users.require_may_bind(tx, actor, fields.org_unit_id)
    protection.require_may_save(actor, agent, fields)
    if fields.protected and not agent.protected:
        await protection.protect(tx, actor, agent)
    number = agent.definition_version + is_new_version
    derived = {
        "hand_edited": _hand_edited(actor, agent, fields, source),
        "definition_version": number,
        "live_version": agent.live_version if fields.protected else number,
    }
    saved = await agents.change(tx, agent.id, values | derived)
    if is_new_version:
        await _add_version(tx, actor, saved, source, generator_model)
    await events.record(
        tx,
        actor.subject,
        "agent.updated",
        agent.id,
        None,
        agent.org_unit_id,
        version=number,
        new_version=is_new_version,
        source=source,
        fields=[field for field in values if values[field] != before[field]],
        **change(_flat(before), _flat(values)),
    )
    return saved


async def archive(tx: Tx, actor: Actor, agent_id: str) -> None:
    if (await find_to_change(tx, actor, agent_id, "operator")).protected:
        actor.require_human()
    await agents.archive(tx, agent_id)
    await outbox.stop_for_deleted(tx, agent_id)
    await events.record(tx, actor.subject, "agent.deleted", agent_id)


def require_match(if_match: str | None, revision: object) -> None:
    """`if_match` is the raw If-Match header."""
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in (if_match or "*").split(",")}
    if not tags & {"*", str(revision)}:
        raise PreconditionFailed("Someone else changed this since you read it. Read it again first.")


def _hand_edited(actor: Actor, agent: Agent, fields: AgentFields, source: PromptSource) -> list[MeaningField]:
    """The hand-edited fields after a save. Only a person may discard or overwrite hand-written text."""
    changed, by_hand = changed_meaning(agent, fields), set(agent.hand_edited)
    is_generated = source in ("ai", "builtin")
    texts = [
        (agent.system_prompt, fields.system_prompt),
        (agent.definition.prompt_override, fields.definition.prompt_override),
    ]
    drops_text = any(before and not after for before, after in texts)
    if actor.kind != "human" and (drops_text or (is_generated and changed & by_hand)):
        raise Forbidden(
            "This would discard what was written by hand, which only a person can choose.",
            code="hand_written",
        )
    return sorted(by_hand - changed if is_generated else by_hand | changed)


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    """With the definition's parts as fields, so that a long prompt crowds no other out of an event."""
    return {name: value for name, value in (values | values["definition"]).items() if name != "definition"}


def _candidate_ids(name: str) -> Iterator[str]:
    stem = id_from_name(name)
    yield stem
    yield from (f"{stem}-{number}" for number in range(2, 10))
    while True:
        yield f"{stem}-{secrets.token_hex(3)}"


async def _add_version(
    tx: Tx, actor: Actor, agent: Agent, source: PromptSource, generator_model: str | None
) -> None:
    provenance = {"prompt_source": source, "generator_model": generator_model, "author": actor.subject}
    number = {"agent_id": agent.id, "version": agent.definition_version}
    await versions.add(tx, Snapshot.of(agent).model_dump() | provenance | number)
