"""Keep hand edits with a draft"""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    op.add_column("drafts", sa.Column("edits", sa.JSON, nullable=True))
