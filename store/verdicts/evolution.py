"""Queries across an agent's versions, their evaluations and their comparisons."""

from collections.abc import Sequence

from sqlalchemy import func, select, true
from sqlalchemy.dialects.postgresql import distinct_on

from domain.access.actors import Actor
from domain.agents.versions import Version
from domain.evaluations.evaluations import Evaluation
from domain.verdicts.evolution import Measurement, Point, Standing, VersionVerdict
from store.agents.agents import agents
from store.agents.versions import versions
from store.base import Tx, among, fetch_all, visible
from store.evaluations.evaluations import evaluations
from store.proposals.proposals import proposals, seen_by
from store.verdicts.comparisons import comparisons

_e, _c = evaluations.c, comparisons.c
is_measurement = (_e.kind == "version") & _e.status.in_(("completed", "incomplete"))


async def all_versions(tx: Tx, agent_id: str) -> list[Version]:
    query = select(versions).where(versions.c.agent_id == agent_id)
    return await fetch_all(tx, Version, query.order_by(versions.c.version))


async def measurements(tx: Tx, agent_id: str) -> list[Measurement]:
    query = select(*(_e[name] for name in Measurement.model_fields))
    return await fetch_all(
        tx, Measurement, query.where(_e.agent_id == agent_id, is_measurement).order_by(_e.seq)
    )


async def judgements(tx: Tx, agent_id: str) -> list[VersionVerdict]:
    query = select(
        _c.id,
        _c.base["version"].as_integer().label("base_version"),
        _c.candidate["version"].as_integer().label("candidate_version"),
        _c.comparable_key,
        _c.verdict,
        _c.counts,
    ).where(
        _c.agent_id == agent_id,
        _c.kind == "version",
        _c.status.in_(("running", "completed")),
        _c.comparable_key.is_not(None),
    )
    return await fetch_all(tx, VersionVerdict, query.order_by(_c.seq))


async def baseline_of(tx: Tx, evaluation: Evaluation) -> str | None:
    """The id of the latest comparable evaluation of the nearest earlier version that has one."""
    query = select(_e.id).where(
        _e.agent_id == evaluation.agent_id,
        is_measurement,
        _e.comparable_key == evaluation.comparable_key,
        _e.agent_version < evaluation.agent_version,
        _e.passed + _e.failed > 0,
    )
    return (await tx.scalars(query.order_by(_e.agent_version.desc(), _e.seq.desc()).limit(1))).first()


async def latest_completed(tx: Tx, agent_id: str, version: int | None, comparable_key: str) -> str | None:
    query = select(_e.id).where(
        _e.agent_id == agent_id,
        _e.kind == "version",
        _e.status == "completed",
        _e.agent_version == version,
        _e.comparable_key == comparable_key,
    )
    return (await tx.scalars(query.order_by(_e.seq.desc()).limit(1))).first()


async def overtakers_of(tx: Tx, evaluation: Evaluation) -> list[str]:
    """The ids of later versions' comparable evaluations that finished while this one ran."""
    query = select(_e.id).where(
        _e.agent_id == evaluation.agent_id,
        is_measurement,
        _e.comparable_key == evaluation.comparable_key,
        _e.agent_version > evaluation.agent_version,
        _e.finished_at > evaluation.created_at,
    )
    return list(await tx.scalars(query.order_by(_e.seq)))


_TREND = 12


async def points(tx: Tx, actor: Actor, agent_ids: Sequence[str]) -> list[Point]:
    """Of each agent's last measured versions, oldest first."""
    latest = (
        select(*(_e[name] for name in Measurement.model_fields), _e.agent_id, _e.comparison_id)
        .ext(distinct_on(_e.agent_version))
        .where(_e.agent_id == agents.c.id, is_measurement, _e.passed + _e.failed > 0)
        .order_by(_e.agent_version.desc(), _e.seq.desc())
        .limit(_TREND)
        .lateral()
    )
    query = (
        select(latest, _c.verdict)
        .select_from(agents)
        .join(latest, true())
        .outerjoin(comparisons, _c.id == latest.c.comparison_id)
        .where(among(agents.c.id, agent_ids), visible(agents.c.org_unit_id, actor))
    )
    return await fetch_all(tx, Point, query.order_by(latest.c.agent_version))


async def pending_proposals(tx: Tx, actor: Actor) -> dict[str, int]:
    """How many wait for a decision, by agent."""
    query = seen_by(actor).with_only_columns(proposals.c.agent_id, func.count())
    rows = await tx.execute(query.where(proposals.c.status == "pending").group_by(proposals.c.agent_id))
    return {row[0]: row[1] for row in rows}


async def standings(tx: Tx, actor: Actor, proposal_ids: Sequence[str]) -> list[Standing]:
    query = seen_by(actor).outerjoin(comparisons, _c.id == proposals.c.comparison_id)
    query = query.with_only_columns(
        proposals.c.id,
        agents.c.name.label("agent_name"),
        agents.c.definition_version.label("agent_version"),
        _c.status.label("comparison_status"),
        _c.verdict,
        _c.cases,
    )
    return await fetch_all(tx, Standing, query.where(among(proposals.c.id, proposal_ids)))
