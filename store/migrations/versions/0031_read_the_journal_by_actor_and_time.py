"""Read the journal by actor and time, rotate webhooks' secrets, and show what a dry run found"""

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.add_column("events", sa.Column("values_unit_id", sa.Text))
    by_prefix = {"type": "text_pattern_ops"}
    op.create_index(
        "ix_events_search", "events", ["position", "created_at", "actor", "type"], postgresql_ops=by_prefix
    )
    op.create_index("ix_events_actor_position_created_at", "events", ["actor", "position", "created_at"])
    op.create_index("ix_events_type_position", "events", ["type", "position"], postgresql_ops=by_prefix)
    op.add_column(
        "webhooks", sa.Column("old_secrets", sa.ARRAY(sa.Text), nullable=False, server_default="{}")
    )
    op.add_column("webhooks", sa.Column("old_secrets_until", sa.DateTime(timezone=True)))
    op.add_column("erasures", sa.Column("longer", sa.Integer, nullable=False, server_default="0"))
    op.add_column("erasures", sa.Column("findings", sa.JSON))
