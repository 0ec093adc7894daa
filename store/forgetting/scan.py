"""Finds what is sought in any table, and rewrites the rows that hold it.

The tables are read from the metadata, so a new column of text or JSON is covered with no word here.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from domain.forgetting.sought import Sought
from store.base import Tx
from store.migrate import all_tables

Key = tuple[Any, ...]
Treatment = Literal["redact", "identifier", "bytes", "none"]

# The erasure's own: they are emptied when it ends.
_SKIPPED = {
    "erasures.sought",
    "erasures.findings",
    "histories_to_delete.workflow_id",
    "histories_to_delete.restart",
}
# Bytes could be compressed, so each such column is listed once it is known to hold plain UTF-8.
_PLAIN_BYTES = {"traces.spans", "target_calls.answer"}
_WITHOUT_TEXT = (sa.Integer, sa.Float, sa.Numeric, sa.Boolean, sa.DateTime, sa.Date, sa.Interval)
# Rows are joined, found or given rights by these, so rewriting one would break its record.
_IDENTIFIERS = {
    *("id", "agent_id", "parent_id", "child_id", "org_unit_id", "run_id", "job_id", "record_id", "lineage"),
    *("evaluation_id", "comparison_id", "proposal_id", "improvement_id", "baseline_id", "drift_check_id"),
    "amended_by",
    *("author", "actor", "decided_by", "run_author", "provider", "model", "workspace"),
    *("secret", "old_secrets"),
}
# The service made these up. A number that turns up inside one is a coincidence.
_GENERATED = {
    *("trace_id", "last_trace_id", "span_ids", "written_in", "hash", "token_hash", "key", "comparable_key"),
    *("revision", "suite_revision", "applied_revision", "request_digest", "judge_digest", "answer_digest"),
    *("change_digest", "measured_for"),
}
# Rows that mean nothing without their text.
_DISPOSABLE = {"target_calls", "early_feedback", "suggestions"}
# Stored JSON refers to these by name.
_NAMES = ("agents.id", "skills.name", "mcp_servers.name", "workspaces.name", "usage.provider", "usage.model")


class Hit(NamedTuple):
    """A row that may hold it."""

    key: Key
    row: dict[str, Any]
    changes: dict[str, Any]
    """Each column that holds it, as it would be without."""
    whole_in: set[str]
    """Those of them that hold more than a clipped beginning."""
    is_in_identifier: bool

    def texts(self) -> Iterator[str]:
        return (_as_text(value) for name, value in self.row.items() if value and name != "user_id")


def treatment(column: sa.Column[Any]) -> Treatment:
    name, kind = f"{column.table.name}.{column.name}", getattr(column.type, "item_type", column.type)
    if name in _SKIPPED or column.name in _GENERATED or column.computed is not None:
        return "none"
    if isinstance(kind, _WITHOUT_TEXT):
        return "none"
    if name in _PLAIN_BYTES:
        return "bytes"
    if not isinstance(kind, sa.String | sa.JSON):
        raise TypeError(f"Say in {__name__} how an erasure reads {name}.")
    is_fixed = column.primary_key or column.foreign_keys or column.name in _IDENTIFIERS
    return "identifier" if is_fixed else "redact"


def tables() -> list[sa.Table]:
    return all_tables().sorted_tables


def _columns(table: sa.Table, *wanted: Treatment) -> list[sa.Column[Any]]:
    return [column for column in table.c if treatment(column) in wanted]


def _key(table: sa.Table) -> list[sa.ColumnElement[Any]]:
    return [*table.primary_key] or [sa.literal_column("ctid::text", sa.Text)]


def _may_hold(column: sa.Column[Any], sought: Sought) -> sa.ColumnElement[bool]:
    if sought.kind == "user_id" and column.name == "user_id":
        return column == sought.value
    return column.cast(sa.Text).regexp_match(sought.prefilter)


async def name_with(tx: Tx, sought: Sought) -> str | None:
    """The table in which it is part of a name that records refer to."""
    for table, name in (each.split(".") for each in _NAMES):
        column = all_tables().tables[table].c[name]
        found = await tx.scalars(sa.select(column).distinct().where(_may_hold(column, sought)))
        if any(map(sought.is_whole_in, found)):
            return table
    return None


async def candidates(tx: Tx, table: sa.Table, sought: Sought) -> list[Key]:
    """In one statement, so that a row which moves meanwhile is not missed."""
    tests = [_may_hold(column, sought) for column in _columns(table, "redact", "identifier")]
    tests += [column.is_not(None) for column in _columns(table, "bytes")]
    query = sa.select(*_key(table)).select_from(table).where(sa.or_(sa.false(), *tests))
    return [tuple(row) for row in await tx.execute(query)]


async def hits(tx: Tx, table: sa.Table, keys: Sequence[Key], sought: Sought, *, lock: bool) -> list[Hit]:
    key, columns = _key(table), _columns(table, "redact", "identifier", "bytes")
    labelled = (each.label(f"key_{number}") for number, each in enumerate(key))
    query = sa.select(*labelled, *columns).where(sa.tuple_(*key).in_(keys)).order_by(*key)
    found = []
    for row in await tx.execute(query.with_for_update(key_share=True) if lock else query):
        values = dict(zip((column.name for column in columns), row[len(key) :], strict=True))
        found.append(_examined(table, tuple(row[: len(key)]), values, sought))
    return found


def _examined(table: sa.Table, key: Key, row: dict[str, Any], sought: Sought) -> Hit:
    changes, whole_in, is_in_identifier = dict[str, Any](), set[str](), False
    for name, value in row.items():
        if isinstance(value, bytes):
            # Spans are stored by position, so there a user's id has no key before it.
            is_users = sought.kind == "user_id" and name == "spans" and to_json(sought.value) in value
            if is_users or sought.is_in(_as_text(value)):
                changes[name] = None
        elif (redacted := sought.redact(value, name if name != "id" else "_id")) != value:
            if treatment(table.c[name]) == "identifier" and name != "user_id":
                is_in_identifier = True
                continue
            changes[name] = redacted
            if sought.is_whole_in(_as_text(value)):
                whole_in.add(name)
    return Hit(key, row, changes, whole_in, is_in_identifier)


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return (value if isinstance(value, bytes) else to_json(value)).decode(errors="replace")


async def allow_rewriting(tx: Tx) -> None:
    """Versions and cases are immutable to every other transaction."""
    await tx.execute(sa.select(sa.func.set_config("evaluable.erasing", "on", True)))


async def rewrite(tx: Tx, table: sa.Table, hit: Hit) -> None:
    it = sa.tuple_(*_key(table)).in_([hit.key])
    if table.name in _DISPOSABLE or ("user_id" in hit.changes and table.name != "runs"):
        await tx.execute(sa.delete(table).where(it))
        return
    changes = dict(hit.changes)
    if "workflow_id" in changes:
        changes["workflow_id"] = f"erased-{hit.key[0]}"
    if table.name == "results":
        # It is no longer what the model said, so it must not be reused.
        changes["request_digest"] = None
    if table.name == "agents":
        # A form that is still open must not save the text again.
        changes["revision"] = table.c.revision + 1
    await tx.execute(sa.update(table).where(it).values(changes))
