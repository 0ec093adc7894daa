"""Note what a proposal was measured for"""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.add_column("proposals", sa.Column("measured_for", sa.Text))
