"""Pin what a verdict measured, and the skills of releases"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

# A release named its skills, and its runs got their text of the day. From here on they keep today's.
PIN_SKILLS = r"""
UPDATE releases SET variant = (variant::jsonb || jsonb_build_object('skill_texts', (
    SELECT coalesce(jsonb_object_agg(
        skills.name,
        concat_ws(E'\n\n', '# Skill: ' || skills.name, nullif(skills.description, ''), skills.content)
    ), '{}')
    FROM skills, agents LEFT JOIN org_units ON org_units.id = agents.org_unit_id
    WHERE agents.id = releases.agent_id
        AND jsonb_exists(variant::jsonb -> 'skills', skills.name)
        AND (skills.org_unit_id IS NULL OR skills.org_unit_id = ANY (org_units.lineage))
)))::json
WHERE json_array_length(variant -> 'skills') > 0 AND (variant -> 'capabilities' ->> 'skills')::boolean
"""


def upgrade() -> None:
    op.add_column("comparisons", sa.Column("drifted", sa.JSON(), server_default="[]", nullable=False))
    op.add_column("comparisons", sa.Column("basis", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("comparisons", sa.Column("judge_digest", sa.Text(), nullable=True))
    op.add_column("evaluations", sa.Column("drift_check_id", sa.Text(), nullable=True))
    op.add_column("evaluations", sa.Column("wording_seed", sa.Text(), nullable=True))
    op.add_column(
        "evaluations", sa.Column("experiment", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column(
        "evaluations", sa.Column("is_baseline", sa.Boolean(), server_default=sa.true(), nullable=False)
    )
    op.add_column("improvements", sa.Column("skill_texts", sa.JSON(), server_default="{}", nullable=False))
    op.add_column("releases", sa.Column("dropped_cases", sa.JSON(), server_default="[]", nullable=False))
    op.add_column("releases", sa.Column("suite_revision", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("defaults", sa.JSON(none_as_null=True), nullable=True))
    op.execute("ALTER TABLE releases DISABLE TRIGGER USER")
    op.execute(PIN_SKILLS)
    op.execute("ALTER TABLE releases ENABLE TRIGGER USER")
