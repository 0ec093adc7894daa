"""Total runs by version, flag worse versions, and judge a share of runs"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"

_ENDED = "status <> 'running'"
_COST = "least(CAST(usage ->> 'cost' AS numeric), 1e9)"
# What one run adds to each counter.
_COUNTERS = {
    "total": "1",
    "ended": _ENDED,
    **{name: f"status = '{name}'" for name in ("completed", "failed", "turn_limit", "cancelled")},
    "rated": "good IS NOT NULL",
    "bad": "good IS FALSE",
    "judged": "broken_rules IS NOT NULL",
    "broken": "cardinality(broken_rules) > 0",
    "priced": f"{_ENDED} AND usage ->> 'cost' IS NOT NULL",
    "timed": f"{_ENDED} AND latency_ms IS NOT NULL",
    "turns": f"CASE WHEN {_ENDED} THEN turns END",
    "latency_ms": f"CASE WHEN {_ENDED} THEN latency_ms END",
}
_ADDS = {name: f"CAST({value} AS integer)" for name, value in _COUNTERS.items()} | {
    "cost": f"CASE WHEN {_COUNTERS['priced']} THEN {_COST} END"
}
_WHO = "coalesce('user ' || user_id, 'session ' || session_id, id)"
_VOICE = f"CAST(CAST('x' || left(md5({_WHO}), 4) AS bit(14)) AS integer)"


def _note_changes(**signs: int) -> str:
    """Adds the runs of each table, or takes them away."""
    parts = [
        f"SELECT agent_id, coalesce(agent_version, 0) AS version, org_unit_id, {_VOICE} AS voice, "
        + ", ".join(f"{sign} * coalesce({value}, 0) AS {name}" for name, value in _ADDS.items())
        + f" FROM {table} WHERE listed"
        for table, sign in signs.items()
    ]
    key, sums = "agent_id, version, org_unit_id, voice", [f"sum({name})" for name in _ADDS]
    return f"""
        INSERT INTO run_changes ({key}, {", ".join(_ADDS)})
        SELECT {key}, {", ".join(sums)} FROM ({" UNION ALL ".join(parts)}) AS changed
        GROUP BY {key} HAVING {" OR ".join(f"{each} <> 0" for each in sums)}
    """


# The lot is drawn before anything is known of how the run went.
_DRAW = """
    INSERT INTO drawn_runs (run_id, agent_id, lot)
    SELECT id, agent_id, lot
    FROM (SELECT id, agent_id, random() AS lot FROM new_runs WHERE listed) AS lots
    JOIN monitoring USING (agent_id) WHERE lot < share
"""
# A late span has undone the judgement. To leave such runs out would bias the sample.
_DRAW_AGAIN = """
CREATE FUNCTION draw_run_again() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO drawn_runs (run_id, agent_id, lot) VALUES (NEW.id, NEW.agent_id, 0) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$
"""


def _key() -> list[sa.Column[Any]]:
    return [
        sa.Column("agent_id", sa.Text, nullable=False),
        sa.Column("org_unit_id", sa.Text),
        sa.Column("version", sa.Integer, nullable=False),
    ]


def _counters(*names: str) -> list[sa.Column[Any]]:
    return [
        sa.Column(name, sa.Numeric if name == "cost" else sa.BigInteger, nullable=False) for name in names
    ]


def _unique(table: str, *more: str) -> sa.UniqueConstraint:
    key = "agent_id", "org_unit_id", "version", *more
    return sa.UniqueConstraint(*key, name=f"uq_{table}", postgresql_nulls_not_distinct=True)


def _created() -> sa.Column[Any]:
    return sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())


def upgrade() -> None:
    op.create_table(
        "run_changes",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        *_key(),
        sa.Column("voice", sa.Integer, nullable=False),
        *_counters(*_ADDS),
    )
    op.create_table(
        "run_totals",
        *_key(),
        *_counters(*_ADDS),
        sa.Column("tallies", sa.JSON, nullable=False),
        _unique("run_totals"),
    )
    op.create_table(
        "run_voices",
        *_key(),
        sa.Column("voice", sa.Integer, nullable=False),
        *_counters("bad", "rated", "failed", "ended", "broken", "judged"),
        _unique("run_voices", "voice"),
    )
    op.create_table(
        "production_flags",
        *_key(),
        sa.Column("measure", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("against", "voices", "earlier_voices")),
        *(sa.Column(name, sa.Float, nullable=False) for name in ("rate", "earlier_rate")),
        _created(),
        _unique("production_flags", "measure"),
    )
    op.create_table(
        "monitoring",
        sa.Column("agent_id", sa.Text, sa.ForeignKey("agents.id"), primary_key=True),
        sa.Column("share", sa.Float, nullable=False),
        sa.Column("daily_budget", sa.Integer, nullable=False),
        sa.Column("judge", sa.JSON, nullable=False),
        sa.Column("day", sa.Date),
        *(sa.Column(name, sa.Integer, nullable=False, server_default="0") for name in ("spent", "failed")),
        sa.Column("error", sa.JSON),
        *(sa.Column(name, sa.DateTime(timezone=True)) for name in ("failed_at", "paused_until")),
    )
    op.create_table(
        "drawn_runs",
        sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("agent_id", sa.Text, nullable=False),
        sa.Column("lot", sa.Float, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False, server_default="0"),
        _created(),
    )
    op.create_index("ix_drawn_runs_agent_id_lot", "drawn_runs", ["agent_id", "lot"])
    op.create_index(
        "ix_traces_open", "traces", ["trace_id"], postgresql_where=sa.text("heard_at IS NOT NULL")
    )

    # There is no trigger on DELETE: the totals outlive the runs.
    for name, event, tables, body in (
        ("count_new_runs", "INSERT", "", f"{_note_changes(new_runs=1)}; {_DRAW}"),
        ("count_changed_runs", "UPDATE", "OLD TABLE AS old_runs", _note_changes(new_runs=1, old_runs=-1)),
    ):
        op.execute(f"""
            CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$
        """)
        op.execute(f"""
            CREATE TRIGGER {name} AFTER {event} ON runs REFERENCING {tables} NEW TABLE AS new_runs
            FOR EACH STATEMENT EXECUTE FUNCTION {name}()
        """)
    op.execute(_DRAW_AGAIN)
    op.execute("""
        CREATE TRIGGER draw_run_again AFTER UPDATE OF broken_rules ON runs FOR EACH ROW
        WHEN (OLD.broken_rules IS NOT NULL AND NEW.broken_rules IS NULL) EXECUTE FUNCTION draw_run_again()
    """)
    # Making a trigger has locked out other writers, so each run is counted once.
    op.execute(_note_changes(runs=1))
