"""Model calls, totalled by day and by evaluation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.access.actors import Actor
from domain.evaluations.usage import Charge, Usage, UsageLine, UsageQuery
from store import schema
from store.agents.agents import of_visible_agent
from store.base import Tx, fetch_all, visible

_COUNTS = [name for name in Usage.model_fields if name != "cost"]
_KEY = ("day", "provider", "model", "purpose", "agent_id", "org_unit_id")
_EVALUATION_KEY = ("evaluation_id", "purpose")
Key = tuple[object, ...]


def _usage_columns() -> list[sa.Column[Any]]:
    return [
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in _COUNTS),
        sa.Column("cost", sa.Float),
    ]


usage = sa.Table(
    "usage",
    schema.metadata,
    sa.Column("day", sa.Date, nullable=False),
    schema.text("provider"),
    schema.text("model"),
    schema.text("purpose"),
    schema.text("agent_id", nullable=True),
    schema.unit(),
    *_usage_columns(),
    sa.UniqueConstraint(*_KEY, name="uq_usage", postgresql_nulls_not_distinct=True),
)

by_evaluation = sa.Table(
    "evaluation_usage",
    schema.metadata,
    # No foreign key, whose check would wait for the evaluation's row.
    sa.Column("evaluation_id", sa.Text, primary_key=True),
    sa.Column("purpose", sa.Text, primary_key=True),
    *_usage_columns(),
    schema.counter("unpriced_replies"),
)


def _adding_to(table: sa.Table, key: Sequence[str]) -> sa.Executable:
    old, new = table.c, (query := insert(table)).excluded
    sums = {each.name: each + new[each.name] for each in old if each.name not in (*key, "cost")}
    cost = sa.func.coalesce(old.cost + new.cost, old.cost, new.cost)
    return query.on_conflict_do_update(index_elements=key, set_=sums | {"cost": cost})


_add_by_day = _adding_to(usage, _KEY)
_add_by_evaluation = _adding_to(by_evaluation, _EVALUATION_KEY)


def totals(*which: sa.ColumnElement[bool]) -> list[sa.Label[Any]]:
    """`usage`, `agent_usage` and `judge_usage`, of the rows of `by_evaluation` that are meant."""
    c = by_evaluation.c

    def total(cost: sa.ColumnElement[Any], *part: sa.ColumnElement[bool]) -> sa.Select[Any]:
        sums = {name: sa.func.coalesce(sa.func.sum(c[name]), 0) for name in _COUNTS} | {"cost": cost}
        pairs = [each for name, value in sums.items() for each in (sa.text(f"'{name}'"), value)]
        return sa.select(sa.func.json_build_object(*pairs, type_=sa.JSON)).where(*which, *part)

    known = sa.func.sum(c.cost)
    # Models are chosen by it, so a part must not pass for the whole.
    whole = sa.case((sa.func.sum(c.unpriced_replies) == 0, known))
    return [
        total(known).label("usage"),
        total(whole, c.purpose != "judge").label("agent_usage"),
        total(known, c.purpose == "judge").label("judge_usage"),
    ]


def _today() -> date:
    return datetime.now(UTC).date()


async def add(tx: Tx, charges: Sequence[Charge]) -> None:
    days, evaluations = defaultdict[Key, Usage](Usage), defaultdict[Key, Usage](Usage)
    unpriced = Counter[Key]()
    for account, provider, model, evaluation_id, used in charges:
        days[(_today(), provider, model, *account)] += used
        if evaluation_id:
            evaluations[evaluation_id, account.purpose] += used
            unpriced[evaluation_id, account.purpose] += used.cost is None and used.output_tokens > 0
    await _add(tx, _add_by_day, _KEY, {key: used.model_dump() for key, used in days.items()})
    rows = {key: used.model_dump() | {"unpriced_replies": unpriced[key]} for key, used in evaluations.items()}
    await _add(tx, _add_by_evaluation, _EVALUATION_KEY, rows)


async def _add(
    tx: Tx, query: sa.Executable, names: Sequence[str], more: Mapping[Key, dict[str, Any]]
) -> None:
    # In one order, so that two workers cannot deadlock.
    for key in sorted(more, key=str):
        await tx.execute(query, dict(zip(names, key, strict=True)) | more[key])


async def spent_today(tx: Tx, provider: str) -> float:
    query = sa.select(sa.func.sum(usage.c.cost)).where(usage.c.day == _today(), usage.c.provider == provider)
    return await tx.scalar(query) or 0


async def lines(tx: Tx, actor: Actor, query: UsageQuery) -> list[UsageLine]:
    group = (usage.c.day, usage.c.agent_id, usage.c.purpose)
    found = (
        sa.select(*group, *(sa.func.sum(usage.c[name]).label(name) for name in Usage.model_fields))
        .where(usage.c.day.between(query.since or _today() - timedelta(days=30), query.until or _today()))
        .where(visible(usage.c.org_unit_id, actor), of_visible_agent(usage.c.agent_id, actor))
        .group_by(*group)
        .order_by(usage.c.day.desc(), *group[1:])
    )
    if query.agent_id:
        found = found.where(usage.c.agent_id == query.agent_id)
    return await fetch_all(tx, UsageLine, found)
