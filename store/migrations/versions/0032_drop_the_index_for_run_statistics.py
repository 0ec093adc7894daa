"""Drop the index for run statistics, which now come from the totals"""

from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    op.drop_index("ix_runs_agent_id_agent_version_status_org_unit_id_turns", "runs")
