"""Amend and discuss proposals"""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    for column in (
        sa.Column("amended_by", sa.JSON, nullable=False, server_default=sa.text("'[]'::json")),
        sa.Column("auto_rebased", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("change_digest", sa.Text),
    ):
        op.add_column("proposals", column)
    op.create_index("ix_proposals_agent_id_change_digest", "proposals", ["agent_id", "change_digest"])
    op.create_table(
        "proposal_comments",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, sa.Identity(always=False), nullable=False),
        sa.Column("proposal_id", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("changes", sa.JSON(none_as_null=True)),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["proposal_id"], ["proposals.id"], name="fk_proposal_comments_proposal_id"),
        sa.PrimaryKeyConstraint("id", name="pk_proposal_comments"),
    )
    op.create_index("ix_proposal_comments_proposal_id_seq", "proposal_comments", ["proposal_id", "seq"])
