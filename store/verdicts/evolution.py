"""Queries across agents' versions, their evaluations and their comparisons."""

from sqlalchemy import func, literal_column, select

from domain.agents.versions import Version
from domain.verdicts.evolution import Measurement, VersionVerdict
from store.agents.versions import versions
from store.base import Tx, fetch_all
from store.evaluations.evaluations import evaluations
from store.verdicts.baselines import is_baseline
from store.verdicts.comparisons import comparisons

_e, _c = evaluations.c, comparisons.c
_is_shown = is_baseline | ((_e.kind == "version") & (_e.status == "running"))
_measurements = select(
    *(_e[name] if name in _e else _e.variant[name].label(name) for name in Measurement.model_fields)
)
# All that `standings` chooses by. The key stands for the model and its settings too.
_alike = (
    _e.agent_version,
    func.coalesce(_e.comparable_key, _e.id),
    _e.experiment,
    _e.status,
    _e.passed + _e.failed > literal_column("0"),
)
_base, _candidate = _c.base["version"].as_integer(), _c.candidate["version"].as_integer()
_has_rates = _c.base["pass_rate"].as_float().is_not(None) & _c.candidate["pass_rate"].as_float().is_not(None)
_verdicts = select(
    *(_c[name] for name in VersionVerdict.model_fields if name in _c),
    _base.label("base_version"),
    _candidate.label("candidate_version"),
    _has_rates.label("measured"),
).where(_c.kind == "version", _c.comparable_key.is_not(None), _base < _candidate)


async def all_versions(tx: Tx, agent_id: str) -> list[Version]:
    query = select(versions).where(versions.c.agent_id == agent_id)
    return await fetch_all(tx, Version, query.order_by(versions.c.version))


async def measurements(tx: Tx, agent_id: str, versions: int | None = None) -> list[Measurement]:
    """Of all versions, or of so many of the last that have any. Of those that are alike, only the latest."""
    found = [_e.agent_id == agent_id, _is_shown]
    if versions:
        last = (
            select(_e.agent_version)
            .distinct()
            .where(*found)
            .order_by(_e.agent_version.desc())
            .limit(versions)
        )
        found.append(_e.agent_version.in_(last.correlate(None)))
    latest = select(func.max(_e.seq)).where(*found).group_by(*_alike).correlate(None)
    query = _measurements.where(_e.agent_id == agent_id, _e.seq.in_(latest))
    return await fetch_all(tx, Measurement, query.order_by(_e.seq))


async def verdicts(
    tx: Tx, agent_id: str, since_version: int, suite_revision: str | None
) -> list[VersionVerdict]:
    query = _verdicts.add_columns(
        _c.suite_revision.is_not_distinct_from(suite_revision).label("is_on_todays_suite")
    )
    query = query.where(_c.agent_id == agent_id, _candidate >= since_version)
    return await fetch_all(tx, VersionVerdict, query.order_by(_c.seq))
