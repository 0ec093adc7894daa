"""Traces, and the runs that they make. Each statement serves a whole request."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, aggregate_order_by

from domain.access.actors import Actor
from domain.traffic.batches import Batch
from domain.traffic.traffic import REPORTED, Unmatched
from store import schema
from store.agents.agents import agents
from store.agents.versions import versions
from store.base import Tx, among, fetch_all, visible
from store.runs.runs import runs
from store.runs.transcripts import entries
from store.traffic import feedback

traces = sa.Table(
    "traces",
    schema.metadata,
    sa.Column("key", sa.Text, primary_key=True),
    schema.text("trace_id"),
    schema.text("org_unit_id", nullable=True),
    # The only column with other people's text. NULL once the trace has been quiet for a while.
    sa.Column("spans", sa.LargeBinary),
    sa.Column("span_ids", sa.Text, nullable=False, server_default=""),
    sa.Column("agent_ids", ARRAY(sa.Text), nullable=False, server_default="{}"),
    schema.text("reason", nullable=True),
    # NULL when `spans` have been dropped.
    schema.time("heard_at"),
    sa.Index(None, "heard_at", postgresql_where=sa.text("heard_at IS NOT NULL")),
)

unmatched = sa.Table(
    "unmatched_traces",
    schema.metadata,
    sa.Column("day", sa.Date, nullable=False),
    schema.text("org_unit_id", nullable=True),
    schema.text("reason"),
    sa.Column("traces", sa.BigInteger, nullable=False),
    schema.text("last_trace_id"),
    sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
    sa.UniqueConstraint("day", "org_unit_id", "reason", postgresql_nulls_not_distinct=True),
)

# In the order of the keys, or two requests could deadlock.
_LOCK = sa.text("""
    INSERT INTO traces (key, trace_id, org_unit_id, heard_at)
    SELECT key, trace_id, :unit, now()
    FROM unnest(CAST(:keys AS text[]), CAST(:trace_ids AS text[])) AS sent (key, trace_id) ORDER BY key
    ON CONFLICT (key) DO UPDATE SET key = traces.key
    RETURNING key, trace_id, span_ids, agent_ids, coalesce(length(spans), 0) AS size
""")
_SAVE_TRACES = sa.text("""
    INSERT INTO traces (key, trace_id, span_ids, agent_ids, reason, spans, heard_at)
    SELECT key, '', span_ids, agent_ids, reason, spans, now() FROM ROWS FROM (
        json_to_recordset(CAST(CAST(:rows AS text) AS json))
            AS (key text, span_ids text, agent_ids text[], reason text),
        unnest(CAST(:spans AS bytea[]))
    ) AS sent (key, span_ids, agent_ids, reason, spans)
    ON CONFLICT (key) DO UPDATE SET (span_ids, agent_ids, reason, spans, heard_at)
        = (excluded.span_ids, excluded.agent_ids, excluded.reason, excluded.spans, excluded.heard_at)
""")
_FROM_SPANS = (
    *("agent_version", "status", "error", "created_at", "finished_at", "request", "answer", "turns"),
    *("usage", "latency_ms", "user_id", "session_id", "words", "variant", "setting"),
)
_COLUMNS = ", ".join(("id", "agent_id", "trace_id", "author", "org_unit_id", *_FROM_SPANS))
# What was judged is no longer the whole transcript.
_SAVE_RUNS = sa.text(f"""
    INSERT INTO runs ({_COLUMNS}, source, listed, workflow_id, hints)
    SELECT {_COLUMNS}, 'traffic', true, '', '[]'
    FROM json_populate_recordset(CAST(NULL AS runs), CAST(CAST(:rows AS text) AS json))
    ON CONFLICT (id) DO UPDATE
    SET broken_rules = NULL, {", ".join(f"{name} = excluded.{name}" for name in _FROM_SPANS)}
""")
_SAVE_ENTRIES = sa.text("""
    INSERT INTO transcript_entries
    SELECT * FROM json_populate_recordset(CAST(NULL AS transcript_entries), CAST(CAST(:rows AS text) AS json))
""")
_CLOSE = sa.text("""
    WITH quiet AS MATERIALIZED (
        SELECT key, agent_ids = '{}' AS made_no_run FROM traces
        WHERE heard_at < now() - CAST(:age AS interval) ORDER BY heard_at LIMIT :most FOR UPDATE SKIP LOCKED
    ), emptied AS (
        UPDATE traces SET spans = NULL, heard_at = NULL
        WHERE key = ANY(ARRAY(SELECT key FROM quiet WHERE NOT made_no_run))
    ), dropped AS (
        DELETE FROM traces WHERE key = ANY(ARRAY(SELECT key FROM quiet WHERE made_no_run))
        RETURNING org_unit_id, reason, trace_id, heard_at
    ), counted AS (
        INSERT INTO unmatched_traces (day, org_unit_id, reason, traces, last_trace_id, last_at)
        SELECT CAST(heard_at AT TIME ZONE 'UTC' AS date), org_unit_id, reason, count(*),
               (array_agg(trace_id ORDER BY heard_at DESC))[1], max(heard_at)
        FROM dropped WHERE reason IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (day, org_unit_id, reason) DO UPDATE
        SET traces = unmatched_traces.traces + excluded.traces,
            last_trace_id = excluded.last_trace_id, last_at = excluded.last_at
    )
    SELECT count(*) FROM quiet
""")


async def lock(tx: Tx, org_unit_id: str | None, trace_ids: Mapping[str, str]) -> Sequence[sa.Row[Any]]:
    """Takes trace ids by key, and adds those that are new. Whoever changes a trace's runs holds this lock."""
    sent = {"unit": org_unit_id, "keys": list(trace_ids), "trace_ids": list(trace_ids.values())}
    return (await tx.execute(_LOCK, sent)).all()


async def stored_spans(tx: Tx, keys: Sequence[str]) -> dict[str, bytes]:
    query = sa.select(traces.c.key, traces.c.spans).where(among(traces.c.key, keys))
    return {row.key: row.spans for row in await tx.execute(query)} if keys else {}


async def save(tx: Tx, batch: Batch) -> None:
    if batch.spans:
        await tx.execute(_SAVE_TRACES, {"rows": batch.traces, "spans": batch.spans})
    if batch.rewritten:
        await tx.execute(sa.delete(entries).where(among(entries.c.run_id, batch.rewritten)))
    if batch.mistaken:
        # A delete alone would leave them in the totals.
        mistaken = among(runs.c.id, list(batch.mistaken))
        await tx.execute(sa.update(runs).where(mistaken).values(listed=False))
        await feedback.pass_on(tx, batch.mistaken)
        await tx.execute(sa.delete(runs).where(mistaken))
    if batch.run_ids:
        await tx.execute(_SAVE_RUNS, {"rows": batch.runs})
        await tx.execute(_SAVE_ENTRIES, {"rows": batch.entries})


async def close_quiet(tx: Tx, age: timedelta, most: int) -> int:
    """Drops their spans. Those that made no run go altogether, and are counted."""
    return int(await tx.scalar(_CLOSE, {"age": age, "most": most}))


async def count_unmatched(tx: Tx, actor: Actor) -> list[Unmatched]:
    """Those that are still open count too."""
    day, trace = unmatched.c, traces.c
    both = sa.union_all(
        sa.select(day.reason, day.traces, day.last_trace_id, day.last_at).where(
            day.last_at > sa.func.now() - REPORTED, visible(day.org_unit_id, actor)
        ),
        sa.select(trace.reason, sa.literal(1), trace.trace_id, trace.heard_at).where(
            trace.heard_at.is_not(None), trace.reason.is_not(None), visible(trace.org_unit_id, actor)
        ),
    ).subquery()
    total = sa.func.sum(both.c.traces).label("traces")
    latest = sa.func.array_agg(aggregate_order_by(both.c.last_trace_id, both.c.last_at.desc()))[1]
    query = sa.select(
        both.c.reason, total, latest.label("last_trace_id"), sa.func.max(both.c.last_at).label("last_at")
    )
    return await fetch_all(tx, Unmatched, query.group_by(both.c.reason).order_by(total.desc()))


def _seen_by(actor: Actor) -> sa.ColumnElement[bool]:
    return agents.c.archived_at.is_(None) & visible(agents.c.org_unit_id, actor)


async def agents_revision(tx: Tx, actor: Actor) -> str:
    """Changes whenever `known_agents` would."""
    checksum = sa.func.sum(sa.func.hashtextextended(agents.c.id, agents.c.revision))
    return f"{actor.org_unit_id} {await tx.scalar(sa.select(checksum).where(_seen_by(actor)))}"


async def known_agents(tx: Tx, actor: Actor) -> str:
    """A JSON list of `KnownAgent`, left as text for the process that will read it."""
    prompts = sa.func.json_agg(aggregate_order_by(versions.c.compiled_prompt, versions.c.version))
    agent = sa.func.json_build_array(
        agents.c.id,
        agents.c.live_version,
        agents.c.org_unit_id.is_not_distinct_from(actor.org_unit_id),
        sa.select(prompts).where(versions.c.agent_id == agents.c.id).scalar_subquery(),
    )
    return (
        await tx.scalar(sa.select(sa.cast(sa.func.json_agg(agent), sa.Text)).where(_seen_by(actor))) or "[]"
    )
