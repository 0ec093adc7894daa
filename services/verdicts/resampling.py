"""What a comparison does next. Each round is two evaluations, one for each side, that run side by side."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import Evaluation, EvaluationKind, EvaluationOptions, comparable_key
from domain.suites.suites import SuiteSummary
from domain.verdicts.comparisons import FINDINGS, ROUND, SIDES, Comparison, Round, RoundPlan, Side, SideName
from domain.verdicts.evidence import Conclusion, Counts, Evidence, Pair
from services.evaluations import evaluations
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store import suites
from store.evaluations import evaluations as evaluation_store
from store.verdicts import comparisons as comparison_store
from store.verdicts import evolution

_CONTEMPORARY = timedelta(hours=1)

variant_of = comparison_store.variant_of


class Resolved(NamedTuple):
    """A side with the workers' defaults filled in."""

    variant: Variant
    default_model: str | None


async def pin(
    tx: Tx, comparison: Comparison, sides: Mapping[SideName, Resolved], judge: ModelSettings
) -> None:
    """Gives each side its first evaluation: an earlier one if it asked exactly the same, or a new one."""
    comparison = await comparison_store.table.save(tx, comparison, replace(comparison, judge=judge))
    suite = await suites.summary(tx, comparison.agent_id, comparison.suite_revision)
    keys, pinned = set(), []
    for name, (variant, default_model) in sides.items():
        key = comparable_key(comparison.suite_revision, variant, comparison.repeats, judge)
        evaluation_id = (
            comparison.sides[name].evaluation_id
            or await earlier_evaluation(tx, variant, key)
            or await _evaluate(tx, comparison, name, 0, variant, suite)
        )
        pinned.append(Side(**dict(variant), default_model=default_model, evaluation_id=evaluation_id))
        keys.add(key)
    shared_key = keys.pop() if len(keys) == 1 else None
    await comparison_store.table.save(
        tx, comparison, replace(comparison, base=pinned[0], candidate=pinned[1])
    )
    await comparison_store.pin(
        tx, comparison.id, sides["base"].variant, sides["candidate"].variant, shared_key
    )


async def plan(tx: Tx, round_: Round) -> RoundPlan:
    """The round's evaluations, or the ended comparison. It is idempotent."""
    comparison = await comparisons.load(tx, round_.comparison_id, lock=True)
    if round_.number and comparison.status == "running" and not await _evaluations_of(tx, round_):
        await _resample_or_conclude(tx, comparison, round_.number)
        comparison = await comparisons.load(tx, comparison.id)
    about = RoundPlan(
        comparison_id=comparison.id, agent_id=comparison.agent_id, agent_version=comparison.candidate.version
    )
    if comparison.status != "running":
        await outbox.remove(tx, comparison.id)
        return replace(about, ended=comparison.summary())
    due = await _evaluations_of(tx, round_)
    return replace(about, evaluations=[evaluations.lifecycle.entry(each) for each in due])


async def _resample_or_conclude(tx: Tx, comparison: Comparison, number: int) -> None:
    children = await evaluations.ended_children(tx, comparison.id)
    if lost := next((each for each in children if each.status in ("failed", "cancelled")), None):
        await comparisons.end(
            tx, comparison.id, "failed" if lost.status == "failed" else "cancelled", lost.error
        )
        return

    base, candidate = [
        await evaluations.load(tx, str(side.evaluation_id)) for side in comparison.sides.values()
    ]
    first = await comparison_store.tallies(tx, [base.id], [candidate.id], only_telling=True)
    resamples = [[_evaluation_id(comparison.id, side, each) for each in range(1, number)] for side in SIDES]
    fresh = {case: pair for case, (_, pair) in (await comparison_store.tallies(tx, *resamples)).items()}
    evidence = await asyncio.to_thread(
        Evidence,
        (Counts(case, pair, fresh.get(case, Pair())) for case, (_, pair) in first.items()),
        budget=comparison.budget,
        contemporary=_are_contemporary(base, candidate),
    )
    # An evaluation with an `error` has given up on its provider, and so would the next.
    error = next((each.error for each in children if each.error), None)
    if not error and (chosen := evidence.next_round()):
        suite = await suites.add_revision(tx, comparison.agent_id, chosen)
        for side in SIDES:
            await _evaluate(tx, comparison, side, number, await variant_of(tx, comparison.id, side), suite)
        return
    conclusion = await asyncio.to_thread(evidence.conclude)
    found = _with_findings(comparison, conclusion, {case: name for case, (name, _) in first.items()})
    base_side, candidate_side = _with_rate(comparison.base, base), _with_rate(comparison.candidate, candidate)
    ended = replace(found, status="completed", error=error, base=base_side, candidate=candidate_side)
    await comparisons.lifecycle.end_as(tx, comparison, ended)


async def _evaluate(
    tx: Tx, comparison: Comparison, side: SideName, number: int, variant: Variant, suite: SuiteSummary
) -> str:
    options = EvaluationOptions(
        repeats=ROUND if number else comparison.repeats,
        concurrency=comparison.concurrency and max(1, comparison.concurrency // 2),
        judge=comparison.judge,
        confirm=False,
    )
    kind: EvaluationKind = "resample" if number else comparison.kind
    identity = comparison.part(f"{side}-{number}")
    return (await evaluations.create(tx, identity, variant, suite, kind, options, comparison.id)).id


def _evaluation_id(comparison_id: str, side: SideName, number: int) -> str:
    return f"{comparison_id}-{side}-{number}"


async def _evaluations_of(tx: Tx, round_: Round) -> list[Evaluation]:
    ids = [_evaluation_id(round_.comparison_id, side, round_.number) for side in SIDES]
    return [each for each in await evaluation_store.children(tx, round_.comparison_id) if each.id in ids]


async def earlier_evaluation(tx: Tx, variant: Variant, key: str) -> str | None:
    latest = await evolution.latest_completed(tx, variant.agent_id, variant.version, key)
    return latest if latest and await evaluation_store.variant_of(tx, latest) == variant else None


def _are_contemporary(base: Evaluation, candidate: Evaluation) -> bool:
    # Stored answers can be of any age.
    if base.reuse or candidate.reuse:
        return False
    times = [time for each in (base, candidate) for time in (each.created_at, each.finished_at) if time]
    side_by_side = abs(base.created_at - candidate.created_at) < timedelta(minutes=1)
    return side_by_side or max(times) - min(times) <= _CONTEMPORARY


def _with_rate(side: Side, evaluation: Evaluation) -> Side:
    return replace(side, pass_rate=evaluation.pass_rate, interval=evaluation.interval)


def _with_findings(comparison: Comparison, conclusion: Conclusion, names: dict[int, str]) -> Comparison:
    lists = {
        finding: [name for case, name in names.items() if conclusion.findings.get(case) == finding]
        for finding in FINDINGS
    }
    return replace(
        comparison,
        broken=lists["broken"],
        fixed=lists["fixed"],
        flaky=lists["flaky"],
        unconfirmed=lists["unconfirmed"],
        counts={finding: len(found) for finding, found in lists.items()},
        verdict=conclusion.verdict,
        broadly="worse" if conclusion.broadly_worse else "better" if conclusion.broadly_better else None,
    )
