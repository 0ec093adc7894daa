"""Add releases, templates and rebuilds"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "releases",
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("variant", sa.JSON(), nullable=False),
        sa.Column("previous", sa.Integer(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("comparison_id", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_releases_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "number", name=op.f("pk_releases")),
    )
    op.add_column("agents", sa.Column("live_version", sa.Integer(), server_default="0", nullable=False))
    op.add_column(
        "agents", sa.Column("protected", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
    op.add_column("agents", sa.Column("template", sa.Text(), nullable=True))
    op.add_column("drafts", sa.Column("base", sa.JSON(none_as_null=True), nullable=True))
    op.execute("UPDATE agents SET live_version = definition_version")
    op.execute(
        "CREATE TRIGGER immutable BEFORE UPDATE OR DELETE ON releases "
        "FOR EACH ROW EXECUTE FUNCTION refuse_change()"
    )
