"""Keep the history of suites, and store revisions in shared chunks"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0018"
down_revision = "0017"

# Each save wrote an event under the agent's lock, so the ids give their order. Subsets and checks wrote none.
_FROM_EVENTS = """
    INSERT INTO suite_history (agent_id, number, revision, author, created_at, added, changed, removed)
    SELECT saves.agent_id, number, saves.revision, actor, created_at, added, changed, removed
    FROM (
        SELECT agent_id, actor, created_at, data ->> 'revision' AS revision,
               row_number() OVER in_order AS number, lag(data ->> 'revision') OVER in_order AS previous
        FROM events WHERE type = 'agent.suite.updated'
        WINDOW in_order AS (PARTITION BY agent_id ORDER BY id)
    ) AS saves
    JOIN suite_revisions later ON later.agent_id = saves.agent_id AND later.revision = saves.revision
    LEFT JOIN suite_revisions earlier ON earlier.agent_id = saves.agent_id AND earlier.revision = previous
    CROSS JOIN LATERAL (
        SELECT count(*) FILTER (WHERE balance > 0) AS added,
               count(*) FILTER (WHERE balance = 0) AS changed,
               count(*) FILTER (WHERE balance < 0) AS removed
        FROM (
            SELECT sum(side) AS balance
            FROM (
                SELECT sum(side) AS side,
                       (SELECT name FROM cases WHERE agent_id = saves.agent_id AND id = case_id) AS name
                FROM (
                    SELECT unnest(later.case_ids) AS case_id, 1 AS side
                    UNION ALL SELECT unnest(earlier.case_ids), -1
                ) AS both_sides
                GROUP BY case_id HAVING sum(side) <> 0
            ) AS on_one_side
            GROUP BY name
        ) AS by_name
    ) AS counts
"""


def upgrade() -> None:
    op.add_column("suites", sa.Column("applied_revision", sa.Text(), nullable=True))
    op.add_column("suite_revisions", sa.Column("chunk_ids", postgresql.ARRAY(sa.BigInteger()), nullable=True))
    op.create_table(
        "suite_chunks",
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("case_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_suite_chunks_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "id", name=op.f("pk_suite_chunks")),
    )
    op.create_table(
        "suite_history",
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("restored_from", sa.Integer(), nullable=True),
        sa.Column("added", sa.Integer(), server_default="0", nullable=False),
        sa.Column("changed", sa.Integer(), server_default="0", nullable=False),
        sa.Column("removed", sa.Integer(), server_default="0", nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_id", "revision"],
            ["suite_revisions.agent_id", "suite_revisions.revision"],
            name=op.f("fk_suite_history_agent_id_revision"),
        ),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_suite_history_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "number", name=op.f("pk_suite_history")),
    )
    for table in ("suite_chunks", "suite_history"):
        op.execute(
            f"CREATE TRIGGER immutable BEFORE UPDATE OR DELETE ON {table} "
            "FOR EACH ROW EXECUTE FUNCTION refuse_change()"
        )
    op.execute(_FROM_EVENTS)
