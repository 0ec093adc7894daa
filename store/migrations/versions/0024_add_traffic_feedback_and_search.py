"""Add traffic, feedback and the search of runs"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0024"
down_revision = "0023"

_FACETS = """
CREATE FUNCTION run_facets(
    seq bigint, agent_id text, org_unit_id text, agent_version integer, status text, source text,
    user_id text, session_id text, trace_id text, good boolean, broken_rules text[]
) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1000 AS $$
DECLARE
    facets text[] := ARRAY[
        'block=' || seq / 16384, 'agent=' || agent_id, 'unit=' || coalesce(org_unit_id, ''),
        'version=' || agent_version, 'status=' || status, 'source=' || source, 'user_id=' || user_id,
        'session_id=' || session_id, 'trace_id=' || trace_id, 'good=' || good,
        'broken=' || (cardinality(broken_rules) > 0)
    ];
    rule text;
BEGIN
    FOREACH rule IN ARRAY coalesce(broken_rules, '{}') LOOP
        facets := facets || ('rule=' || md5(rule));
    END LOOP;
    RETURN array_remove(facets, NULL);
END $$
"""
_WORDS_OF_EARLIER_RUNS = r"""
UPDATE runs SET words = ARRAY(
    SELECT DISTINCT left(found[1], 64)
    FROM transcript_entries, regexp_matches(
        lower(concat_ws(' ', content, (
            SELECT string_agg(call ->> 'arguments', ' ') FROM json_array_elements(tool_calls) AS call
        ))),
        '[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+', 'g'
    ) AS found
    WHERE run_id = runs.id AND role IN ('user', 'assistant', 'tool') LIMIT 10000
) WHERE listed
"""


def upgrade() -> None:
    op.add_column("runs", sa.Column("source", sa.Text, nullable=False, server_default="executed"))
    for name in ("trace_id", "user_id", "session_id", "comment"):
        op.add_column("runs", sa.Column(name, sa.Text))
    op.add_column("runs", sa.Column("good", sa.Boolean))
    op.add_column("runs", sa.Column("broken_rules", ARRAY(sa.Text)))
    op.add_column("runs", sa.Column("words", ARRAY(sa.Text)))
    op.execute(_FACETS)
    op.execute(_WORDS_OF_EARLIER_RUNS)
    op.execute("""
        CREATE INDEX ix_runs_search ON runs USING gin (words, run_facets(
            seq, agent_id, org_unit_id, agent_version, status, source, user_id, session_id, trace_id, good,
            broken_rules
        )) WITH (gin_pending_list_limit = 1024) WHERE listed
    """)
    op.create_table(
        "traces",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("org_unit_id", sa.Text),
        sa.Column("spans", sa.LargeBinary),
        sa.Column("span_ids", sa.Text, nullable=False, server_default=""),
        sa.Column("agent_ids", ARRAY(sa.Text), nullable=False, server_default="{}"),
        sa.Column("reason", sa.Text),
        sa.Column("heard_at", sa.DateTime(timezone=True)),
    )
    # They are gone in minutes, so compressing them is not worth its time.
    op.execute("ALTER TABLE traces ALTER spans SET STORAGE EXTERNAL")
    op.create_index(
        "ix_traces_heard_at", "traces", ["heard_at"], postgresql_where=sa.text("heard_at IS NOT NULL")
    )
    op.create_table(
        "unmatched_traces",
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("org_unit_id", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("traces", sa.BigInteger, nullable=False),
        sa.Column("last_trace_id", sa.Text, nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("day", "org_unit_id", "reason", postgresql_nulls_not_distinct=True),
    )
    op.create_table(
        "early_feedback",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("good", sa.Boolean, nullable=False),
        sa.Column("comment", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
    )
    op.create_index("ix_early_feedback_created_at", "early_feedback", ["created_at"])
