"""Keep an answer's own cost, and a run's latency"""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("results", sa.Column("cost", sa.Float(), nullable=True))
    op.add_column("runs", sa.Column("latency_ms", sa.Integer(), nullable=True))
