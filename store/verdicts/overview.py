"""One query for a whole page of a list, in place of one for each row."""

from collections.abc import Sequence

from sqlalchemy import func, select, true
from sqlalchemy.dialects.postgresql import distinct_on

from domain.access.actors import Actor
from domain.verdicts.evolution import Measurement
from domain.verdicts.overview import Point, Standing
from store.agents.agents import agents
from store.base import Tx, among, fetch_all, visible
from store.evaluations.evaluations import evaluations
from store.proposals.proposals import proposals, seen_by
from store.verdicts.comparisons import comparisons
from store.verdicts.evolution import is_measurement

_TREND = 12


async def points(tx: Tx, actor: Actor, agent_ids: Sequence[str]) -> list[Point]:
    """Of each agent's last measured versions, oldest first."""
    e = evaluations.c
    latest = (
        select(*(e[name] for name in Measurement.model_fields), e.agent_id, e.comparison_id)
        .ext(distinct_on(e.agent_version))
        .where(e.agent_id == agents.c.id, is_measurement, e.passed + e.failed > 0)
        .order_by(e.agent_version.desc(), e.seq.desc())
        .limit(_TREND)
        .lateral()
    )
    query = (
        select(latest, comparisons.c.verdict)
        .select_from(agents)
        .join(latest, true())
        .outerjoin(comparisons, comparisons.c.id == latest.c.comparison_id)
        .where(among(agents.c.id, agent_ids), visible(agents.c.org_unit_id, actor))
    )
    return await fetch_all(tx, Point, query.order_by(latest.c.agent_version))


async def pending_proposals(tx: Tx, actor: Actor) -> dict[str, int]:
    """How many wait for a decision, by agent."""
    query = seen_by(actor).with_only_columns(proposals.c.agent_id, func.count())
    rows = await tx.execute(query.where(proposals.c.status == "pending").group_by(proposals.c.agent_id))
    return {row[0]: row[1] for row in rows}


async def standings(tx: Tx, actor: Actor, proposal_ids: Sequence[str]) -> list[Standing]:
    query = seen_by(actor).outerjoin(comparisons, comparisons.c.id == proposals.c.comparison_id)
    query = query.with_only_columns(
        proposals.c.id,
        agents.c.name.label("agent_name"),
        agents.c.definition_version.label("agent_version"),
        comparisons.c.status.label("comparison_status"),
        comparisons.c.verdict,
        comparisons.c.cases,
    )
    return await fetch_all(tx, Standing, query.where(among(proposals.c.id, proposal_ids)))
