"""Store errors as codes and values"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for table in ("comparisons", "drafts", "evaluations", "improvements", "results", "runs"):
        op.add_column(table, sa.Column("details", sa.JSON(none_as_null=True), nullable=True))
