"""Which stored evaluation a comparison starts from."""

from sqlalchemy import Select, select

from domain.agents.variants import Variant
from domain.evaluations.evaluations import Evaluation
from store.base import Tx
from store.evaluations.evaluations import evaluations, variant_of
from store.evaluations.results import results

_e = evaluations.c
is_baseline = (_e.kind == "version") & _e.is_baseline & _e.status.in_(("completed", "incomplete"))
# An incomplete evaluation does not hide a complete one.
_best_first = (_e.agent_version.desc(), _e.status == "incomplete", _e.seq.desc())


def _comparable(agent_id: str, key: str | None) -> Select[str]:
    query = select(_e.id).where(_e.agent_id == agent_id, is_baseline, _e.comparable_key == key)
    return query.where(_e.passed + _e.failed > 0).order_by(*_best_first)


async def of_variant(tx: Tx, variant: Variant, key: str, *, or_incomplete: bool = False) -> str | None:
    """The latest complete evaluation of this very variant. Bindings may have changed and changed back."""
    query = _comparable(variant.agent_id, key).where(_e.agent_version == variant.version)
    if not or_incomplete:
        query = query.where(_e.status == "completed")
    for evaluation_id in (await tx.scalars(query.limit(20))).all():
        if variant.acts_like(await variant_of(tx, evaluation_id)):
            return evaluation_id
    return None


async def of_earlier_version(tx: Tx, evaluation: Evaluation) -> str | None:
    query = _comparable(evaluation.agent_id, evaluation.comparable_key)
    return await tx.scalar(query.where(_e.agent_version < evaluation.agent_version).limit(1))


async def last_if_better(tx: Tx, evaluation: Evaluation) -> str | None:
    """The version's baseline before this evaluation, if a case that passed in it has now failed."""
    query = _comparable(evaluation.agent_id, evaluation.comparable_key).where(_e.id != evaluation.id)
    last: str | None = await tx.scalar(query.where(_e.agent_version == evaluation.agent_version).limit(1))
    r = results.c
    passed = select(r.case_id).where(r.evaluation_id == last, r.status == "passed")
    failed = select(r.case_id).where(r.evaluation_id == evaluation.id, r.status == "failed")
    return last if last and await tx.scalar(passed.intersect(failed).limit(1)) is not None else None


async def overtakers_of(tx: Tx, evaluation: Evaluation) -> list[str]:
    """Later versions' comparable evaluations that finished while this one ran."""
    query = _comparable(evaluation.agent_id, evaluation.comparable_key)
    later = _e.agent_version > evaluation.agent_version, _e.finished_at > evaluation.created_at
    return list(await tx.scalars(query.where(*later)))
