from collections.abc import AsyncIterator, Sequence

from domain import limits
from domain.access.actors import Actor
from domain.access.events import change
from domain.base import replace
from domain.errors import Conflict, Invalid, NotFound
from domain.paging import Page
from domain.suites.cases import Case
from domain.suites.history import Action, Difference
from domain.suites.suites import (
    CaseQuery,
    StoredCase,
    SuiteChange,
    SuiteSummary,
    check_size,
    names_for,
    prepare_edit,
    require_tools,
    stored_case,
)
from services.access import events
from services.agents import agents
from services.runtime.backend import Backend, Tx
from services.runtime.processes import in_process
from store.suites import history, suites

in_chunks = suites.in_chunks

_CHUNK = 500
_SMALL_BYTES = 64 * limits.KIB


async def summary(tx: Tx, actor: Actor, agent_id: str) -> SuiteSummary:
    await agents.find(tx, actor, agent_id)
    return await suites.current(tx, agent_id)


async def as_json(backend: Backend, suite: SuiteSummary) -> AsyncIterator[str]:
    """Streams a `Suite` as JSON, in chunks small enough not to block the event loop."""
    async with backend.reading() as tx:
        ids = await suites.case_ids(tx, suite.agent_id, suite.revision)
    yield suite.model_dump_json().removesuffix("}") + ',"cases":['
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        async with backend.reading() as tx:
            found = await suites.by_ids(tx, suite.agent_id, chunk)
        yield ("," if start else "") + ",".join(found[case_id].model_dump_json() for case_id in chunk)
    yield "]}"


async def rows_from_json(body: bytes) -> list[StoredCase]:
    return prepare_edit(body) if len(body) < _SMALL_BYTES else await in_process(prepare_edit, body)


async def page(tx: Tx, actor: Actor, agent_id: str, query: CaseQuery) -> Page[Case]:
    return await suites.page(tx, await summary(tx, actor, agent_id), query)


async def get_case(tx: Tx, actor: Actor, agent_id: str, name: str) -> Case:
    ids = await suites.case_ids(tx, agent_id, (await summary(tx, actor, agent_id)).revision)
    case_id = ids[await _position(tx, agent_id, ids, name)]
    return (await suites.by_ids(tx, agent_id, [case_id]))[case_id]


async def replace_cases(
    tx: Tx, actor: Actor, agent_id: str, rows: Sequence[StoredCase], if_match: str | None = None
) -> SuiteChange:
    """`rows` come from `domain.suites.suites.prepare`."""
    suite = await to_change(tx, actor, agent_id, if_match)
    return await save(tx, actor, suite, [row.id for row in rows], "replace", rows)


async def merge_cases(
    tx: Tx, actor: Actor, agent_id: str, rows: Sequence[StoredCase], if_match: str | None = None
) -> SuiteChange:
    """A case takes the place of the one with its name, or else goes at the end."""
    suite = await to_change(tx, actor, agent_id, if_match)
    return await save(tx, actor, suite, await _merged(tx, suite, rows), "merge", rows)


async def change_to(
    tx: Tx, suite: SuiteSummary, rows: Sequence[StoredCase], merge: bool = False
) -> SuiteChange:
    """What replacing or merging would do. Nothing is saved, so `revision` is still that of `suite`."""
    ids = await _merged(tx, suite, rows) if merge else [row.id for row in rows]
    skipped = await suites.skipped_checks(tx, suite.agent_id, ids, rows)
    found = await difference(tx, suite, ids, rows)
    return found.leading_to(replace(suite, size=len(ids), skipped_checks=skipped))


async def _merged(tx: Tx, suite: SuiteSummary, rows: Sequence[StoredCase]) -> list[int]:
    saved = await named(tx, suite.agent_id, await suites.case_ids(tx, suite.agent_id, suite.revision), rows)
    ids = list((saved | {row.name: row.id for row in rows}).values())
    check_size(len(ids))
    return ids


async def put_case(
    tx: Tx, actor: Actor, agent_id: str, case: Case, replacing: str | None = None, if_match: str | None = None
) -> SuiteSummary:
    """Adds a case at the end, or puts it in the place of the one named `replacing`."""
    suite = await to_change(tx, actor, agent_id, if_match)
    ids = await suites.case_ids(tx, agent_id, suite.revision)
    position = len(ids) if replacing is None else await _position(tx, agent_id, ids, replacing)
    del ids[position : position + 1]
    name = case.name or replacing
    rows = [stored_case(replace(case, name=each)) for each in ([name] if name else names_for(case))]
    if same := next((row for row in rows if row.id in ids), None):
        raise Conflict("The suite already has this case, as “{name}”.", name=same.name, code="duplicate_case")
    for row in rows:
        if (await suites.ids_named(tx, agent_id, row.name)).isdisjoint(ids):
            ids.insert(position, row.id)
            return await save(tx, actor, suite, ids, "edit", [row])
    raise Conflict("name: the suite already has a case “{name}”.", name=rows[-1].name)


async def remove_case(
    tx: Tx, actor: Actor, agent_id: str, name: str, if_match: str | None = None
) -> SuiteSummary:
    suite = await to_change(tx, actor, agent_id, if_match)
    ids = await suites.case_ids(tx, agent_id, suite.revision)
    del ids[await _position(tx, agent_id, ids, name)]
    return await save(tx, actor, suite, ids, "edit")


async def tagged(tx: Tx, suite: SuiteSummary, tags: list[str]) -> SuiteSummary:
    chosen = await suites.ids_tagged(tx, suite.agent_id, tags)
    ids = [each for each in await suites.case_ids(tx, suite.agent_id, suite.revision) if each in chosen]
    if not ids:
        raise Invalid("tags: no case has one of these tags.")
    return await suites.add_revision(tx, suite.agent_id, ids)


async def to_change(tx: Tx, actor: Actor, agent_id: str, if_match: str | None) -> SuiteSummary:
    await agents.find_to_change(tx, actor, agent_id)
    suite = await suites.current(tx, agent_id)
    agents.require_match(if_match, suite.revision)
    return suite


async def _position(tx: Tx, agent_id: str, ids: list[int], name: str) -> int:
    for case_id in (await suites.ids_named(tx, agent_id, name)).intersection(ids):
        return ids.index(case_id)
    raise NotFound("The suite has no case “{name}”.", name=name)


async def named(tx: Tx, agent_id: str, ids: list[int], rows: Sequence[StoredCase] = ()) -> dict[str, int]:
    """The ids by name, in order. Those of `rows` need not be stored, and are not looked up."""
    names = {row.id: row.name for row in rows} if ids else {}
    names |= await suites.names_by_id(tx, agent_id, [each for each in ids if each not in names])
    return {names[each]: each for each in ids}


async def difference(
    tx: Tx, suite: SuiteSummary, ids: list[int], rows: Sequence[StoredCase] = ()
) -> Difference:
    """From `suite` to `ids`."""
    earlier = await suites.case_ids(tx, suite.agent_id, suite.revision)
    shared = set(earlier).intersection(ids)
    return Difference(
        before=await named(tx, suite.agent_id, [each for each in earlier if each not in shared]),
        after=await named(tx, suite.agent_id, [each for each in ids if each not in shared], rows),
    )


async def save(
    tx: Tx,
    actor: Actor,
    suite: SuiteSummary,
    ids: list[int],
    action: Action,
    rows: Sequence[StoredCase] = (),
    restored_from: int | None = None,
) -> SuiteChange:
    """Every change goes through here. `suite` comes from `to_change`, and `rows` are the cases to store."""
    agent_id = suite.agent_id
    check_size(len(ids))
    require_tools(rows, await agents.find(tx, actor, agent_id))
    await suites.add_cases(tx, agent_id, rows)
    erased = await suites.ids_erased(tx, agent_id)
    ids = [each for each in ids if each not in erased]
    saved = await suites.add_revision(tx, agent_id, ids)
    if saved.revision == suite.revision:
        return SuiteChange(**suite.model_dump())
    found = await difference(tx, suite, ids, rows)
    await suites.make_current(tx, agent_id, saved.revision)
    facts: dict[str, object] = {"revision": saved.revision, "action": action, **found.counts}
    number = await history.add(
        tx, agent_id, facts | {"author": actor.subject, "restored_from": restored_from}
    )
    facts |= change({"cases": suite.size}, {"cases": saved.size})
    await events.record(
        tx, actor.subject, "agent.suite.updated", agent_id, number=number, cases=saved.size, **facts
    )
    return found.leading_to(await suites.current(tx, agent_id))
