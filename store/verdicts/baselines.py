"""The stored evaluations that a comparison can start from."""

from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, select

from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import Evaluation, comparable_key
from store.base import Tx
from store.evaluations.evaluations import evaluations, variant_of
from store.evaluations.results import results

_e = evaluations.c
_has_ended = _e.status.in_(("completed", "incomplete"))
is_baseline = (_e.kind == "version") & _e.is_baseline & _has_ended
# An incomplete evaluation does not hide a complete one.
_best_first = (_e.agent_version.desc(), _e.status == "incomplete", _e.seq.desc())
# Only an explicit evaluation replaces an earlier one: a comparison's own must not accept drift.
_accepted_first = case((_e.parent_id.is_(None), -_e.seq), else_=_e.seq)


class Stored(NamedTuple):
    id: str
    suite_revision: str
    repeats: int
    comparable_key: str | None
    status: str


def _graded(agent_id: str, *which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    query = select(*(_e[name] for name in Stored._fields))
    return query.where(_e.agent_id == agent_id, _e.passed + _e.failed > 0, *which)


def _comparable(agent_id: str, key: str | None, *which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    return _graded(agent_id, is_baseline, _e.comparable_key == key, *which).order_by(*_best_first)


async def _on_any_suite(
    tx: Tx, query: Select[*tuple[Any, ...]], variant: Variant, judge: ModelSettings
) -> list[Stored]:
    """Those with the variant's model and settings, and this judge."""
    found = [Stored(*row) for row in await tx.execute(query.where(_e.model == variant.model))]
    return [
        each
        for each in found
        if each.comparable_key == comparable_key(each.suite_revision, variant, each.repeats, judge)
    ]


async def of_variant(
    tx: Tx, variant: Variant, key: str, *, or_incomplete: bool = False, with_answers: bool = False
) -> str | None:
    """The latest complete evaluation of this very variant. Bindings may have changed and changed back."""
    query = _comparable(variant.agent_id, key, _e.agent_version == variant.version)
    if with_answers:
        query = query.where(_e.deleted_at.is_(None))
    if not or_incomplete:
        query = query.where(_e.status == "completed")
    for evaluation_id in (await tx.scalars(query.limit(20))).all():
        if variant.acts_like(await variant_of(tx, evaluation_id)):
            return str(evaluation_id)
    return None


async def record_of(
    tx: Tx, variant: Variant, judge: ModelSettings, before: datetime
) -> AsyncGenerator[Stored]:
    """How the variant did on any suite, also before it was saved. The first that has a case counts."""
    query = _graded(
        variant.agent_id,
        _has_ended,
        _e.finished_at < before,
        _e.kind.not_in(("resample", "external")),
        (_e.agent_version == variant.version) | _e.agent_version.is_(None),
        _e.variant["prompt"].as_string() == variant.prompt,
    ).order_by(_accepted_first)
    covered = set[str]()
    for each in await _on_any_suite(tx, query, variant, judge):
        if each.suite_revision not in covered:
            measured = await variant_of(tx, each.id)
            if variant.acts_like(replace(measured, version=variant.version, source=variant.source)):
                yield each
                if each.status == "completed":
                    covered.add(each.suite_revision)


async def of_earlier_version(tx: Tx, evaluation: Evaluation) -> str | None:
    is_earlier = _e.agent_version < evaluation.agent_version
    found: str | None = await tx.scalar(
        _comparable(evaluation.agent_id, evaluation.comparable_key, is_earlier).limit(1)
    )
    return found


async def latest_beside(tx: Tx, evaluation: Evaluation) -> Stored | None:
    """On any suite: the last other baseline of its version, or else of the nearest earlier version."""
    others = is_baseline, _e.agent_version <= evaluation.agent_version, _e.id != evaluation.id
    query = _graded(evaluation.agent_id, *others).order_by(*_best_first[:2], _accepted_first)
    found = await _on_any_suite(tx, query, await variant_of(tx, evaluation.id), evaluation.judge)
    return found[0] if found else None


async def has_lost_a_case(tx: Tx, earlier_id: str, later_id: str) -> bool:
    r = results.c
    passed = select(r.name).where(r.evaluation_id == earlier_id, r.status == "passed")
    failed = select(r.name).where(r.evaluation_id == later_id, r.status == "failed")
    return await tx.scalar(passed.intersect(failed).limit(1)) is not None


async def overtakers_of(tx: Tx, evaluation: Evaluation) -> list[str]:
    """Later versions' comparable evaluations that finished while this one ran."""
    later = _e.agent_version > evaluation.agent_version, _e.finished_at > evaluation.created_at
    return list(await tx.scalars(_comparable(evaluation.agent_id, evaluation.comparable_key, *later)))
