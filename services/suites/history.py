"""Earlier suites. Each is found through `get`, so a subset or a check's unsaved suite cannot be read."""

import re

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import clip
from domain.errors import NotFound
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.suites.exports import export_suite
from domain.suites.history import CURRENT, CaseChange, DiffQuery, Revision, SuiteDiff, changes_between
from domain.suites.imports.options import SuiteFormat
from domain.suites.suites import CaseQuery, SuiteChange, SuiteSummary, require_tools, stored_case
from services.agents import agents
from services.runtime.backend import Backend, Tx
from services.runtime.processes import in_process
from services.suites import suites
from store.suites import history
from store.suites import suites as suite_store

# A revision has 16 characters, which may all be digits.
_NUMBER = re.compile("[0-9]{1,9}")
_CHUNK = 500


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Revision]:
    await agents.find(tx, actor, agent_id)
    return await history.page(tx, agent_id, paging)


async def get(tx: Tx, actor: Actor, agent_id: str, reference: str) -> Revision:
    """By its number, by its `revision` (the last save with that content), or as "current"."""
    await agents.find(tx, actor, agent_id)
    wanted = {"number": int(reference)} if _NUMBER.fullmatch(reference) else {"revision": reference}
    if found := await history.latest(tx, agent_id, **({} if reference == CURRENT else wanted)):
        return found
    raise NotFound("The suite's history has no revision “{revision}”.", revision=clip(reference, 40))


async def cases(tx: Tx, actor: Actor, agent_id: str, reference: str, query: CaseQuery) -> Page[Case]:
    return await suite_store.page(tx, (await get(tx, actor, agent_id, reference)).suite, query)


async def export(backend: Backend, revision: Revision, format: SuiteFormat) -> bytes:
    """`revision` comes from `get`."""
    async with backend.reading() as tx:
        bodies = await suite_store.bodies_in_order(tx, revision.agent_id, revision.revision)
    return await in_process(export_suite, bodies, format)


async def diff(tx: Tx, actor: Actor, agent_id: str, reference: str, query: DiffQuery) -> SuiteDiff:
    after = await get(tx, actor, agent_id, reference)
    before = await (
        get(tx, actor, agent_id, query.earlier)
        if query.earlier
        else history.latest(tx, agent_id, number=after.number - 1)
    )
    ids = await suite_store.case_ids(tx, agent_id, after.revision)
    found = await suites.difference(tx, before.suite if before else SuiteSummary(agent_id=agent_id), ids)
    listed = [
        (kind, name) for kind in found.names if query.change in (None, kind) for name in found.names[kind]
    ]
    end = int(query.cursor or 0) + query.limit
    shown = listed[end - query.limit : end]
    sides = {name: [side[name] for side in (found.before, found.after) if name in side] for _, name in shown}
    stored = await suite_store.by_ids(tx, agent_id, [each for pair in sides.values() for each in pair])
    changes = []
    for kind, name in shown:
        old, new = stored[sides[name][0]], stored[sides[name][-1]]
        fields = changes_between(old, new) if kind == "changed" else []
        changes.append(CaseChange(name=name, change=kind, case=new, fields=fields))
    next_cursor = str(end) if end < len(listed) else None
    return SuiteDiff(before=before, after=after, cases=changes, next_cursor=next_cursor, **found.counts)


async def restore(
    tx: Tx, actor: Actor, agent_id: str, reference: str, if_match: str | None = None
) -> SuiteChange:
    """Saves an earlier revision's cases again. The history only grows, so a restore can be undone."""
    suite = await suites.to_change(tx, actor, agent_id, if_match)
    old = await get(tx, actor, agent_id, reference)
    ids = await suite_store.case_ids(tx, agent_id, old.revision)
    returning = set(ids).difference(await suite_store.case_ids(tx, agent_id, suite.revision))
    await _require_tools(tx, await agents.find(tx, actor, agent_id), returning)
    return await suites.save(tx, actor, suite, ids, "restore", restored_from=old.number)


async def _require_tools(tx: Tx, agent: Agent, returning: set[int]) -> None:
    """The agent may have lost a tool since."""
    ids = sorted(returning & await suite_store.ids_naming_tools(tx, agent.id))
    for start in range(0, len(ids), _CHUNK):
        found = await suite_store.by_ids(tx, agent.id, ids[start : start + _CHUNK])
        require_tools(map(stored_case, found.values()), agent)
