"""Add forgetting"""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def _now(name: str) -> sa.Column[object]:
    return sa.Column(name, sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("status", sa.Text(), server_default="running", nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("org_unit_id", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=True),
        _now("created_at"),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("sought", sa.Text(), nullable=True),
        sa.Column("dry_run", sa.Boolean(), nullable=False),
        sa.Column("force", sa.Boolean(), nullable=False),
        sa.Column("found", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("remaining", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["org_unit_id"], ["org_units.id"], name=op.f("fk_erasures_org_unit_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_erasures")),
    )
    op.create_index(op.f("ix_erasures_seq"), "erasures", ["seq"])
    op.create_table(
        "histories_to_delete",
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("restart", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=True),
        _now("tried_at"),
        _now("created_at"),
        sa.PrimaryKeyConstraint("workflow_id", "run_id", name=op.f("pk_histories_to_delete")),
    )
    op.create_index(op.f("ix_histories_to_delete_tried_at"), "histories_to_delete", ["tried_at"])
    op.create_table(
        "retention",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("days", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_retention")),
    )
    op.create_table(
        "deleted_saved_runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deleted_saved_runs")),
    )
    op.add_column("evaluations", sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        op.f("ix_evaluations_finished_at"),
        "evaluations",
        ["finished_at"],
        postgresql_where=sa.text("deleted_at IS NULL"),
    )
    op.add_column("runs", _now("arrived_at"))
    for column, source in ("arrived_at", "traffic"), ("created_at", "executed"):
        where = sa.text(f"source = '{source}'")
        op.create_index(op.f(f"ix_runs_{column}"), "runs", [column], postgresql_where=where)
    op.add_column("cases", sa.Column("erased", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.create_index("ix_cases_erased", "cases", ["agent_id"], postgresql_where=sa.text("erased"))
    unless_erasing = "current_setting('evaluable.erasing', true) IS DISTINCT FROM 'on'"
    for table, condition in ("versions", unless_erasing), ("cases", f"NOT OLD.erased AND {unless_erasing}"):
        op.execute(
            f"CREATE OR REPLACE TRIGGER immutable BEFORE UPDATE OR DELETE ON {table} "
            f"FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse_change()"
        )
