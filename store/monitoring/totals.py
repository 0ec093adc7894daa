"""The totals of runs, by agent, org unit and version.

Triggers on `runs`, which the migrations make, append what each insert or update changes to `run_changes`, so
writers never wait for each other. Workers fold that into the totals, and a reader adds up both. A delete
changes nothing: to take a run out of the totals, first set `listed` to false.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import Insert, insert

from domain.access.actors import Actor
from domain.monitoring.flags import COUNTERS, Flag, Group, Rise, Tallies
from domain.monitoring.totals import RunTotals
from store import schema
from store.base import Tx, among, fetch_all, visible

_KEY = ("agent_id", "org_unit_id", "version")
_SUMS = (
    *("total", "ended", "completed", "failed", "turn_limit", "cancelled", "rated", "bad", "judged", "broken"),
    *("priced", "timed", "turns", "latency_ms", "cost"),
)
_OF_A_VOICE = [name for pair in COUNTERS.values() for name in pair]


def _integer(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False)


def _key() -> list[sa.Column[Any]]:
    return [schema.text("agent_id"), schema.text("org_unit_id", nullable=True), _integer("version")]


def _counters(names: Sequence[str]) -> list[sa.Column[Any]]:
    """The cost is exact, so that taking one back leaves nothing behind."""
    return [
        sa.Column(name, sa.Numeric if name == "cost" else sa.BigInteger, nullable=False) for name in names
    ]


def _keyed(name: str, more: Sequence[str], *columns: sa.Column[Any]) -> sa.Table:
    unique = sa.UniqueConstraint(*_KEY, *more, name=f"uq_{name}", postgresql_nulls_not_distinct=True)
    return sa.Table(name, schema.metadata, *_key(), *columns, unique)


changes = sa.Table(
    "run_changes",
    schema.metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    *_key(),
    _integer("voice"),
    *_counters(_SUMS),
)
totals = _keyed("run_totals", [], *_counters(_SUMS), schema.json("tallies"))
voices = _keyed("run_voices", ["voice"], _integer("voice"), *_counters(_OF_A_VOICE))
flags = _keyed(
    "production_flags",
    ["measure"],
    schema.text("measure"),
    *map(_integer, ("against", "voices", "earlier_voices")),
    *(sa.Column(name, sa.Float, nullable=False) for name in ("rate", "earlier_rate")),
    schema.created(),
)


class Key(NamedTuple):
    agent_id: str
    org_unit_id: str | None
    version: int


class VoiceChange(NamedTuple):
    key: Key
    before: dict[str, int]
    after: dict[str, int]


def _adding(
    table: sa.Table, source: sa.CTE, key: Sequence[str], names: Sequence[str], **fixed: Any
) -> Insert:
    group = [source.c[name] for name in key]
    sums = sa.select(*group, *(sa.func.sum(source.c[name]) for name in names), *fixed.values())
    query = insert(table).from_select([*key, *names, *fixed], sums.group_by(*group))
    added = {name: table.c[name] + query.excluded[name] for name in names}
    return query.on_conflict_do_update(index_elements=key, set_=added)


def _folding() -> sa.Executable:
    oldest = sa.select(changes.c.id).order_by(changes.c.id).limit(sa.bindparam("most")).scalar_subquery()
    taken = sa.delete(changes).where(changes.c.id == sa.any_(sa.func.array(oldest))).returning(changes).cte()
    to_totals = _adding(totals, taken, _KEY, _SUMS, tallies=sa.literal_column("CAST('{}' AS json)")).cte()
    key = (*_KEY, "voice")
    after = _adding(voices, taken, key, _OF_A_VOICE).returning(voices).cte()
    # A voice's new counters, less what was just added, are its old ones.
    both = sa.union_all(
        sa.select(*(after.c[name] for name in (*key, *_OF_A_VOICE)), sa.true().label("is_after")),
        sa.select(*(taken.c[name] for name in key), *(-taken.c[name] for name in _OF_A_VOICE), sa.false()),
    ).subquery()
    sums = [sa.func.sum(both.c[name]) for name in _OF_A_VOICE]
    counters = (
        sa.cast(each, sa.BigInteger) for each in (*sums, *(it.filter(both.c.is_after) for it in sums))
    )
    query = sa.select(*(both.c[name] for name in _KEY), *counters)
    return query.group_by(*(both.c[name] for name in key)).add_cte(to_totals)


_FOLD = _folding()
_all = sa.union_all(
    *(sa.select(*(each.c[name] for name in _KEY + _SUMS)) for each in (totals, changes))
).subquery()
_by_version = sa.select(
    _all.c.version, *(sa.cast(sa.func.sum(_all.c[name]), sa.Float) for name in _SUMS)
).group_by(_all.c.version)


async def has_changes(tx: Tx, at_least: int = 1) -> bool:
    query = sa.select(changes.c.id).order_by(changes.c.id).offset(at_least - 1).limit(1)
    return await tx.scalar(query) is not None


async def fold(tx: Tx, most: int) -> list[VoiceChange]:
    """Moves the oldest changes into the totals. The caller holds a lock, and updates the tallies."""
    size = len(_OF_A_VOICE)
    return [
        VoiceChange(
            Key(agent_id, unit, version),
            dict(zip(_OF_A_VOICE, counters[:size], strict=True)),
            dict(zip(_OF_A_VOICE, counters[size:], strict=True)),
        )
        for agent_id, unit, version, *counters in await tx.execute(_FOLD, {"most": most})
    ]


async def tallies(tx: Tx, agent_ids: Sequence[str]) -> dict[Key, Tallies]:
    query = sa.select(totals.c.tallies, *(totals.c[name] for name in _KEY))
    return {
        Key(*key): {measure: [Group(*each) for each in tally] for measure, tally in stored.items()}
        for stored, *key in await tx.execute(query.where(among(totals.c.agent_id, agent_ids)))
    }


async def save_tallies(tx: Tx, changed: Mapping[Key, Tallies]) -> None:
    query = sa.update(totals).where(
        totals.c.agent_id == sa.bindparam("agent"),
        totals.c.org_unit_id.is_not_distinct_from(sa.bindparam("unit")),
        totals.c.version == sa.bindparam("number"),
    )
    rows = [
        {"agent": key.agent_id, "unit": key.org_unit_id, "number": key.version, "tallies": each}
        for key, each in changed.items()
    ]
    await tx.execute(query, rows)


async def by_version(tx: Tx, actor: Actor, agent_id: str) -> dict[int, RunTotals]:
    """Of the runs that the actor sees. One statement, so that a fold cannot come between the two tables."""
    rows = await tx.execute(
        _by_version.where(_all.c.agent_id == agent_id, visible(_all.c.org_unit_id, actor))
    )
    return {version: RunTotals.of(dict(zip(_SUMS, values, strict=True))) for version, *values in rows}


async def add_flag(tx: Tx, agent_id: str, org_unit_id: str | None, rise: Rise) -> None:
    await tx.execute(insert(flags), {"agent_id": agent_id, "org_unit_id": org_unit_id, **rise.model_dump()})


async def flagged(tx: Tx, agent_ids: Sequence[str]) -> set[tuple[Key, str]]:
    """Each with its measure."""
    query = sa.select(flags.c.measure, *(flags.c[name] for name in _KEY))
    rows = await tx.execute(query.where(among(flags.c.agent_id, agent_ids)))
    return {(Key(*key), measure) for measure, *key in rows}


async def flags_of(tx: Tx, actor: Actor, agent_id: str) -> list[Flag]:
    query = sa.select(flags).where(flags.c.agent_id == agent_id, visible(flags.c.org_unit_id, actor))
    return await fetch_all(tx, Flag, query.order_by(flags.c.created_at, flags.c.measure))
