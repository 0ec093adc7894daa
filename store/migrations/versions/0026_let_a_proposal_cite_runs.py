"""Let a proposal cite runs"""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column(
        "proposals",
        sa.Column("evidence_run_ids", sa.JSON, nullable=False, server_default=sa.text("'[]'::json")),
    )
