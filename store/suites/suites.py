"""Suites. A case is stored once under a digest of its content, and a revision is a list of such ids.

The list is cut into chunks that are stored in the same way, so that revisions share what they have in common.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array, insert

from domain.paging import Page
from domain.suites.cases import Case
from domain.suites.checks import STORED, fold
from domain.suites.suites import CaseQuery, StoredCase, SuiteSummary, chunked, content_id, revision_of
from store import schema
from store.base import Tx, among, fetch_first, fetch_one, lock

cases = sa.Table(
    "cases",
    schema.metadata,
    schema.agent(primary_key=True),
    sa.Column("id", sa.BigInteger, primary_key=True),
    schema.text("name"),
    schema.text("body"),
    schema.text("search"),
    sa.Column("skipped_checks", sa.Integer, nullable=False),
    # An erasure has put a blank case under this id.
    sa.Column("erased", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_cases_erased", "agent_id", postgresql_where=sa.text("erased")),
)

chunks = sa.Table(
    "suite_chunks",
    schema.metadata,
    schema.agent(primary_key=True),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("case_ids", ARRAY(sa.BigInteger), nullable=False),
)

revisions = sa.Table(
    "suite_revisions",
    schema.metadata,
    schema.agent(primary_key=True),
    sa.Column("revision", sa.Text, primary_key=True),
    sa.Column("chunk_ids", ARRAY(sa.BigInteger)),
    # Those after the last chunk. A revision from before there were chunks has them all here.
    sa.Column("case_ids", ARRAY(sa.BigInteger), nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("skipped_checks", sa.Integer, nullable=False),
)

suites = sa.Table(
    "suites",
    schema.metadata,
    schema.agent(primary_key=True),
    schema.text("revision"),
    # The file that was last applied. It need never have been the suite.
    schema.text("applied_revision", nullable=True),
    schema.created("updated_at"),
    sa.ForeignKeyConstraint(["agent_id", "revision"], [revisions.c.agent_id, revisions.c.revision]),
)

_SUMMARY = (revisions.c.agent_id, revisions.c.revision, revisions.c.size, revisions.c.skipped_checks)
_COLUMNS = [name for name in StoredCase._fields if name in cases.c]
_CHUNK = 5_000
_LOOKAHEAD = 2_000
_arrays = sa.func.unnest(*(sa.bindparam(f"{name}s", type_=ARRAY(cases.c[name].type)) for name in _COLUMNS))
_new_rows = _arrays.table_valued(*_COLUMNS).render_derived()
_add_cases = (
    insert(cases)
    .from_select(["agent_id", *_COLUMNS], sa.select(sa.bindparam("agent", type_=sa.Text), _new_rows))
    .on_conflict_do_nothing()
)


async def add_cases(tx: Tx, agent_id: str, rows: Sequence[StoredCase]) -> None:
    # Two transactions that insert the same cases in different orders would deadlock.
    await lock(tx, f"cases {agent_id}")
    # A case that is sent again after its erasure has the blank's id, and must not be taken for it.
    if back := (await ids_erased(tx, agent_id)).intersection(row.id for row in rows):
        await tx.execute(sa.delete(cases).where(cases.c.agent_id == agent_id, among(cases.c.id, list(back))))
    for start in range(0, len(rows), _CHUNK):
        columns = zip(_COLUMNS, zip(*rows[start : start + _CHUNK], strict=True), strict=False)
        await tx.execute(_add_cases, {"agent": agent_id} | {f"{name}s": list(each) for name, each in columns})


async def add_revision(tx: Tx, agent_id: str, case_ids: list[int]) -> SuiteSummary:
    """Stores a list of case ids: a suite, a subset of one, or an unsaved suite."""
    summary = SuiteSummary(
        agent_id=agent_id,
        revision=revision_of(case_ids),
        size=len(case_ids),
        skipped_checks=await skipped_checks(tx, agent_id, case_ids),
    )
    parts, rest = chunked(case_ids)
    listed = {"chunk_ids": await _add_chunks(tx, agent_id, parts), "case_ids": rest}
    values = summary.model_dump(exclude={"updated_at"}) | listed
    await tx.execute(insert(revisions).on_conflict_do_nothing(), values)
    return summary


async def _add_chunks(tx: Tx, agent_id: str, parts: list[list[int]]) -> list[int]:
    if not (ids := [content_id(part) for part in parts]):
        return []
    stored = sa.select(chunks.c.id).where(chunks.c.agent_id == agent_id, among(chunks.c.id, ids))
    by_id = dict(zip(ids, parts, strict=True))
    # Sorted, as two transactions that insert the same chunks in different orders would deadlock.
    if missing := sorted(by_id.keys() - set(await tx.scalars(stored))):
        rows = [{"agent_id": agent_id, "id": each, "case_ids": by_id[each]} for each in missing]
        await tx.execute(insert(chunks).on_conflict_do_nothing(), rows)
    return ids


async def skipped_checks(tx: Tx, agent_id: str, ids: list[int], unstored: Sequence[StoredCase] = ()) -> int:
    with_skips = sa.select(cases.c.id, cases.c.skipped_checks).where(
        cases.c.agent_id == agent_id, cases.c.skipped_checks > 0
    )
    skips = {row.id: row.skipped_checks for row in await tx.execute(with_skips)}
    skips |= {row.id: row.skipped_checks for row in unstored if row.skipped_checks}
    return sum(skips.get(case_id, 0) for case_id in ids) if skips else 0


async def make_current(tx: Tx, agent_id: str, revision: str | None) -> None:
    query = insert(suites).values(agent_id=agent_id, revision=revision)
    changes = {"revision": revision, "updated_at": sa.func.now()}
    await tx.execute(query.on_conflict_do_update(index_elements=["agent_id"], set_=changes))


async def mark_applied(tx: Tx, agent_id: str, revision: str | None) -> None:
    await tx.execute(sa.update(suites).where(suites.c.agent_id == agent_id).values(applied_revision=revision))


async def last_applied(tx: Tx, agent_id: str) -> str | None:
    query = sa.select(suites.c.applied_revision).where(suites.c.agent_id == agent_id)
    revision: str | None = await tx.scalar(query)
    return revision


async def current(tx: Tx, agent_id: str) -> SuiteSummary:
    query = sa.select(*_SUMMARY, suites.c.updated_at).join(suites).where(suites.c.agent_id == agent_id)
    return await fetch_first(tx, SuiteSummary, query) or SuiteSummary(agent_id=agent_id)


async def summary(tx: Tx, agent_id: str, revision: str) -> SuiteSummary:
    query = sa.select(*_SUMMARY).where(revisions.c.agent_id == agent_id, revisions.c.revision == revision)
    return await fetch_one(tx, SuiteSummary, query)


async def case_ids(tx: Tx, agent_id: str, revision: str | None) -> list[int]:
    wanted = revisions.c.agent_id == agent_id, revisions.c.revision == sa.literal(revision, sa.Text)
    found = await tx.execute(sa.select(revisions.c.chunk_ids, revisions.c.case_ids).where(*wanted))
    chunk_ids, rest = found.first() or ([], [])
    if not chunk_ids:
        return list(rest)
    return list(chain(*await tx.scalars(_look_up(chunks.c.case_ids, agent_id, chunk_ids)), rest))


async def names_by_id(tx: Tx, agent_id: str, ids: list[int]) -> dict[int, str]:
    found = dict[int, str]()
    for start in range(0, len(ids), _CHUNK):
        some = ids[start : start + _CHUNK]
        as_one_row = sa.func.array(_look_up(cases.c.name, agent_id, some).scalar_subquery())
        found.update(zip(some, (await tx.execute(sa.select(as_one_row))).scalar_one(), strict=True))
    return found


def _look_up(column: sa.Column[Any], agent_id: str, ids: list[int]) -> sa.Select[Any]:
    """In the order of `ids`. A subquery for each uses the key, whatever the planner believes of the table."""
    unnested = sa.func.unnest(sa.literal(ids, ARRAY(sa.BigInteger)))
    wanted = unnested.table_valued("id", with_ordinality="position").render_derived()
    value = sa.select(column).where(column.table.c.agent_id == agent_id, column.table.c.id == wanted.c.id)
    return sa.select(value.scalar_subquery()).select_from(wanted).order_by(wanted.c.position)


async def by_ids(tx: Tx, agent_id: str, ids: Sequence[int]) -> dict[int, Case]:
    bodies = await _bodies(tx, agent_id, ids)
    return {id_: Case.model_validate_json(body, context=STORED) for id_, body in bodies.items()}


async def counterparts(tx: Tx, agent_id: str, old: Collection[int], new: Collection[int]) -> dict[int, int]:
    """Of the old cases that only got another name or other tags: the new case's id."""
    before = await _substances(tx, agent_id, list(old) if new else [])
    after = await _substances(tx, agent_id, list(new) if before else [])
    by_substance = {substance: case_id for case_id, substance in after.items()}
    return {case_id: by_substance[each] for case_id, each in before.items() if each in by_substance}


async def _substances(tx: Tx, agent_id: str, ids: Sequence[int]) -> dict[int, str]:
    found = dict[int, str]()
    for start in range(0, len(ids), 1000):
        chunk = await by_ids(tx, agent_id, ids[start : start + 1000])
        found |= {case_id: case.substance for case_id, case in chunk.items()}
    return found


async def names(tx: Tx, agent_id: str, ids: Collection[int]) -> set[str]:
    query = sa.select(cases.c.name).where(cases.c.agent_id == agent_id, among(cases.c.id, list(ids)))
    return set(await tx.scalars(query))


async def in_chunks(tx: Tx, agent_id: str, revision: str | None) -> AsyncIterator[list[Case]]:
    """Every case in order, in chunks small enough not to block the event loop."""
    ids = await case_ids(tx, agent_id, revision)
    for start in range(0, len(ids), 1000):
        found = await by_ids(tx, agent_id, ids[start : start + 1000])
        yield [found[case_id] for case_id in ids[start : start + 1000]]


async def bodies_in_order(tx: Tx, agent_id: str, revision: str | None) -> list[str]:
    ids = await case_ids(tx, agent_id, revision)
    found: dict[int, str] = {}
    for start in range(0, len(ids), _CHUNK):
        found |= await _bodies(tx, agent_id, ids[start : start + _CHUNK])
    return [found[case_id] for case_id in ids]


async def page(tx: Tx, suite: SuiteSummary, query: CaseQuery) -> Page[Case]:
    """Filters in Python: the planner assumes that any array is short, and would look up each case singly."""
    start = int(query.cursor or 0)
    ids = (await case_ids(tx, suite.agent_id, suite.revision))[start:]
    listed: Iterable[tuple[int, int]] = enumerate(ids, start + 1)
    if query.search:
        # A common word fills the page from the next few cases, without a scan of them all.
        matching = await _ids_matching(tx, suite.agent_id, query.search, among(cases.c.id, ids[:_LOOKAHEAD]))
        if len(matching) <= query.limit and len(ids) > _LOOKAHEAD:
            matching = await _ids_matching(tx, suite.agent_id, query.search)
        listed = (each for each in listed if each[1] in matching)
    found = list(islice(listed, query.limit + 1))
    shown = [case_id for _, case_id in found[: query.limit]]
    stored = await by_ids(tx, suite.agent_id, shown)
    return Page([stored[each] for each in shown], str(found[-2][0]) if len(found) > query.limit else None)


async def _ids_matching(tx: Tx, agent_id: str, search: str, *filters: sa.ColumnElement[bool]) -> set[int]:
    matches = sa.func.strpos(cases.c.search, fold(search)) > 0
    query = sa.select(sa.func.array_agg(cases.c.id)).where(cases.c.agent_id == agent_id, matches, *filters)
    return set(await tx.scalar(query) or ())


async def ids_named(tx: Tx, agent_id: str, name: str) -> set[int]:
    """Searches all revisions."""
    return set(
        await tx.scalars(sa.select(cases.c.id).where(cases.c.agent_id == agent_id, cases.c.name == name))
    )


async def ids_erased(tx: Tx, agent_id: str) -> set[int]:
    return set(await tx.scalars(sa.select(cases.c.id).where(cases.c.agent_id == agent_id, cases.c.erased)))


async def ids_tagged(tx: Tx, agent_id: str, tags: list[str]) -> set[int]:
    """Searches all revisions."""
    tagged = cases.c.body.cast(JSONB)["tags"].has_any(array(tags, type_=sa.Text))
    return set(await tx.scalars(sa.select(cases.c.id).where(cases.c.agent_id == agent_id, tagged)))


async def _bodies(tx: Tx, agent_id: str, ids: Sequence[int]) -> dict[int, str]:
    query = sa.select(cases.c.id, cases.c.body).where(cases.c.agent_id == agent_id, among(cases.c.id, ids))
    return {row.id: row.body for row in await tx.execute(query)}


async def ids_critical(tx: Tx, agent_id: str) -> set[int]:
    """Of every revision. The search for the text spares most bodies from being parsed."""
    body = cases.c.body
    is_marked = sa.case((body.contains('"critical":true'), body.cast(JSONB).has_key("critical")))
    return set(await tx.scalars(sa.select(cases.c.id).where(cases.c.agent_id == agent_id, is_marked)))


async def ids_naming_tools(tx: Tx, agent_id: str) -> set[int]:
    """Of every revision. It searches the text, so it may also find a few that name none."""
    naming = cases.c.body.contains('"mocks":') | cases.c.body.contains('"calls":')
    return set(await tx.scalars(sa.select(cases.c.id).where(cases.c.agent_id == agent_id, naming)))
