"""Finds runs, newest first, in a time that depends little on how many there are or how many match.

One GIN index holds each run's words and its facets: its agent, version, feedback and so on. It gives
matches in no order, and sorting a common word's would take seconds. So one facet is the run's block of
consecutive runs, and blocks are searched from the newest until the page is full.
"""

from collections.abc import Sequence
from datetime import timedelta
from hashlib import md5
from heapq import nlargest
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, array

from domain.access.actors import Actor
from domain.paging import Page
from domain.runs.runs import Run, RunQuery
from domain.runs.search import words
from store.base import Tx, among, fetch_page, visible
from store.runs.runs import FACETS, records, runs

# As in the function run_facets, which the migrations make.
_BLOCK = 16_384
_FIRST_BLOCKS, _FEW = 2, 2_000
_NAMED = ("version", "status", "source", "user_id", "session_id", "trace_id", "good", "broken")

_facets = sa.literal_column(FACETS, ARRAY(sa.Text))


async def page(tx: Tx, actor: Actor, agent_id: str, query: RunQuery) -> Page[Run]:
    facets, wanted = _facets_of(query), words([query.search or ""])
    if query.search and not wanted:
        return Page([], None)
    if facets or wanted:
        found = among(runs.c.id, await _matching(tx, actor, agent_id, query, facets, wanted))
    else:
        found = (runs.c.agent_id == agent_id) & runs.c.listed & visible(runs.c.org_unit_id, actor)
    return await fetch_page(tx, Run, records(Run).where(found), runs.c.seq, query)


async def complaints(tx: Tx, actor: Actor, agent_ids: Sequence[str], age: timedelta) -> dict[str, int]:
    """By agent, how many runs of recent traffic are rated bad. By their facets, so that no other is read."""
    query = sa.select(runs.c.agent_id, sa.func.count()).where(
        runs.c.listed,
        _facets.contains(_facets_of(RunQuery(source="traffic", good=False))),
        _facets.overlap([f"agent={each}" for each in agent_ids]),
        runs.c.arrived_at > sa.func.now() - age,
        visible(runs.c.org_unit_id, actor),
    )
    return {row[0]: row[1] for row in await tx.execute(query.group_by(runs.c.agent_id))}


def _facets_of(query: RunQuery) -> list[str]:
    given = {name: getattr(query, name) for name in _NAMED} | {"version": query.version or None}
    if query.broken_rule:
        given["rule"] = md5(query.broken_rule.encode(), usedforsecurity=False).hexdigest()
    return [
        f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in given.items()
        if value is not None
    ]


async def _matching(
    tx: Tx, actor: Actor, agent_id: str, query: RunQuery, facets: list[str], wanted: list[str]
) -> list[str]:
    """The ids for one page, and one more."""
    ends = sa.select(sa.func.min(runs.c.seq), sa.func.max(runs.c.seq)).where(runs.c.agent_id == agent_id)
    oldest, newest = (await tx.execute(ends)).one()
    if oldest is None:
        return []
    newest = min(newest, int(query.cursor) - 1) if query.cursor else newest
    blocks = [f"block={number}" for number in range(newest // _BLOCK, oldest // _BLOCK - 1, -1)]
    # The sum keeps the planner from walking an index on seq, which is slow for a rare word.
    matches = sa.select(runs.c.id, runs.c.seq).where(
        runs.c.listed, runs.c.seq + 0 <= sa.literal(newest, sa.BigInteger)
    )
    if wanted:
        # As a subquery the words are hidden from the planner, whose plan is then the same for them all.
        matches = matches.where(
            runs.c.words.contains(sa.select(sa.literal(wanted, ARRAY(sa.Text))).scalar_subquery())
        )
    if actor.role != "admin":
        matches = matches.where(_facets.overlap([f"unit={each}" for each in ("", *actor.lineage)]))
    required, count = sa.literal([f"agent={agent_id}", *facets], ARRAY(sa.Text)), query.limit + 1
    found = await _newest(tx, matches, required, blocks[:_FIRST_BLOCKS], count)
    if len(found) == count or len(blocks) <= _FIRST_BLOCKS:
        return found
    # Where common words seldom meet, the search of each block reads their whole lists. So ask once for all.
    # As subqueries, these cannot tempt the planner to read the table until it has enough.
    hidden, most = (sa.select(each).scalar_subquery() for each in (required, sa.literal(_FEW)))
    anywhere = (await tx.execute(matches.where(_facets.contains(hidden)).limit(most))).all()
    if len(anywhere) < _FEW:
        return [each.id for each in nlargest(count, anywhere, key=attrgetter("seq"))]
    return found + await _newest(tx, matches, required, blocks[_FIRST_BLOCKS:], count - len(found))


async def _newest(
    tx: Tx, matches: sa.Select[Any, Any], required: sa.ColumnElement[Any], names: list[str], count: int
) -> list[str]:
    unnested = sa.func.unnest(sa.literal(names, ARRAY(sa.Text)))
    blocks = unnested.table_valued("name", with_ordinality="position").render_derived()
    matches = matches.where(_facets.contains(required + array([blocks.c.name])))
    in_block = matches.order_by(runs.c.seq.desc()).limit(count).lateral()
    found = sa.select(in_block.c.id).select_from(blocks.join(in_block, sa.true()))
    return list(await tx.scalars(found.order_by(blocks.c.position, in_block.c.seq.desc()).limit(count)))
