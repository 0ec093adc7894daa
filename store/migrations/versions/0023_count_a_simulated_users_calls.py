"""Count a simulated user's calls"""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("user_usage", sa.JSON, nullable=False, server_default=sa.text("'{}'::json"))
    )
