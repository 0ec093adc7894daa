"""What a comparison does next. Each round is a few evaluations that run side by side."""

import asyncio
from typing import get_args

from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import Evaluation, EvaluationOptions, comparable_key
from domain.evaluations.intervals import interval_of, pass_rate
from domain.evaluations.judge import judge_digest
from domain.evaluations.providers import ModelDefaults
from domain.verdicts.comparisons import FINDINGS, SIDES, Comparison, Pinned, Round, RoundPlan, Side, SideName
from domain.verdicts.evidence import Batch, Conclusion, Counts, Evidence, Kind
from domain.verdicts.significance import Pair, Tally, summed
from services.agents.pinning import require_skills, with_skills
from services.evaluations import evaluations
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons, track_record
from store.agents import agents
from store.evaluations import evaluations as evaluation_store
from store.suites import suites
from store.verdicts import baselines
from store.verdicts import comparisons as comparison_store

pinned = comparison_store.pinned

Resamples = dict[Kind, list[list[str]]]
"""The ids of the rounds' evaluations: the base's, then the candidate's."""


async def pin(tx: Tx, comparison: Comparison, resolved: Pinned, defaults: ModelDefaults) -> None:
    """Stores the sides and the judge as a worker resolved them, and gives each side its first evaluation."""
    # A variant from format 1 names its skills, and does not have their text.
    if agent := await agents.get(tx, comparison.agent_id):
        base, candidate = [await with_skills(tx, agent, each) for each in resolved.variants.values()]
        resolved = replace(resolved, base_variant=base, candidate_variant=candidate)
    keys = {
        name: comparable_key(comparison.suite_revision, variant, comparison.repeats, resolved.judge)
        for name, variant in resolved.variants.items()
    }
    judged, sides = replace(comparison, judge=resolved.judge), []
    for name, variant in resolved.variants.items():
        evaluation_id = comparison.sides[name].evaluation_id or await _first_evaluation(
            tx, judged, name, variant, keys[name]
        )
        default_model = defaults.models.get(str(variant.provider))
        sides.append(Side(**dict(variant), default_model=default_model, evaluation_id=evaluation_id))
    await comparison_store.table.save(tx, comparison, replace(judged, base=sides[0], candidate=sides[1]))
    shared_key = keys["base"] if keys["base"] == keys["candidate"] else None
    await comparison_store.pin(tx, replace(resolved, judge_digest=judge_digest(resolved.judge)), shared_key)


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


async def resamples(tx: Tx, comparison: Comparison) -> Resamples:
    children = await evaluation_store.children(tx, comparison.id)
    return {kind: [_resamples(comparison, children, side, kind) for side in SIDES] for kind in get_args(Kind)}


async def resampled(tx: Tx, asked: Resamples) -> dict[Kind, dict[int, Pair]]:
    """The answers of all rounds so far, by their kind and their case."""
    return {
        kind: {
            case: pair for case, (_, pair) in (await comparison_store.tallies(tx, base, candidate)).items()
        }
        for kind, (base, candidate) in asked.items()
    }


def _resamples(comparison: Comparison, children: list[Evaluation], side: SideName, kind: Kind) -> list[str]:
    possible = {comparison.part(_name(side, number, kind))["id"] for number in range(1, len(children) + 1)}
    return [each.id for each in children if each.id in possible]


async def _first_evaluation(
    tx: Tx, comparison: Comparison, side: SideName, variant: Variant, key: str
) -> str:
    """A stored one will do for the base. The candidate is always asked now."""
    stored = await baselines.of_variant(tx, require_skills(variant), key, or_incomplete=side == "base")
    if stored and side == "base":
        return stored
    suite = await suites.summary(tx, comparison.agent_id, comparison.suite_revision)
    identity, options = comparison.part(_name(side, 0)), _options(comparison, comparison.repeats, 2)
    evaluation = await evaluations.create(
        tx, identity, variant, suite, comparison.kind, options, comparison.id, is_baseline=not stored
    )
    return evaluation.id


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
    sides = (await pinned(tx, comparison.id)).variants
    first = await comparison_store.tallies(tx, [base.id], [candidate.id], only_unpassed=True)
    # A drift check's base may be from another suite.
    first = {case: found for case, found in first.items() if found[1].candidate.asked}
    counts = await _counts(tx, comparison, {case: pair for case, (_, pair) in first.items()})
    is_stored = base.id not in [each.id for each in children]
    failed = [each.case for each in counts if each.first.candidate.failed]
    known = await track_record.of(
        tx, sides["base"], comparison.judge, candidate.created_at, comparison.suite_revision, failed
    )
    counts = [each.since(known.get(each.case), is_stored=is_stored) for each in counts]
    evidence = await asyncio.to_thread(
        Evidence,
        counts,
        budget=comparison.budget,
        stored=is_stored or bool(known),
        same_text=sides["base"].acts_like(sides["candidate"]),
    )
    # An evaluation with an `error` has given up on its provider, and so would the next.
    error = next((each.error for each in children if each.error), None)
    if not error and (batches := await asyncio.to_thread(evidence.next_round)):
        for batch in batches:
            await _ask(tx, comparison, number, batch, sides[batch.side], len(batches))
        return
    conclusion = await asyncio.to_thread(evidence.conclude)
    found = _with_findings(comparison, conclusion, {case: name for case, (name, _) in first.items()})
    base_side = _with_rate(
        comparison.base,
        [each.now.base for each in counts] + [Tally(base.repeats)] * (comparison.cases - len(counts)),
    )
    candidate_side = replace(comparison.candidate, pass_rate=candidate.pass_rate, interval=candidate.interval)
    ended = replace(found, status="completed", error=error, base=base_side, candidate=candidate_side)
    await comparisons.lifecycle.end_as(tx, comparison, ended)


async def _counts(tx: Tx, comparison: Comparison, first: dict[int, Pair]) -> list[Counts]:
    later, unasked = await resampled(tx, await resamples(tx, comparison)), Pair()
    critical = await suites.ids_critical(tx, comparison.agent_id) if first else set()
    return [
        Counts(
            case,
            pair,
            recheck=later["recheck"].get(case, unasked).base,
            varied=later["varied"].get(case, unasked),
            exact=later["exact"].get(case, unasked),
            critical=case in critical,
        )
        for case, pair in first.items()
    ]


async def _ask(
    tx: Tx, comparison: Comparison, number: int, batch: Batch, variant: Variant, at_once: int
) -> None:
    suite = await suites.add_revision(tx, comparison.agent_id, batch.cases)
    identity = comparison.part(_name(batch.side, number, batch.kind))
    options = _options(comparison, batch.repeats, at_once)
    # One seed for the round, so that both sides get the same lines.
    seed = f"{comparison.id} {number}" if batch.kind == "varied" else None
    await evaluations.create(
        tx, identity, variant, suite, "resample", options, comparison.id, wording_seed=seed
    )


def _options(comparison: Comparison, repeats: int, at_once: int) -> EvaluationOptions:
    concurrency = comparison.concurrency and max(1, comparison.concurrency // at_once)
    return EvaluationOptions(repeats=repeats, concurrency=concurrency, judge=comparison.judge, confirm=False)


def _name(side: SideName, number: int, kind: Kind = "varied") -> str:
    return f"{side}-{number}" if kind == "varied" else f"{side}-{number}-{kind}"


async def _evaluations_of(tx: Tx, round_: Round) -> list[Evaluation]:
    names = tuple(f"-{_name(side, round_.number, kind)}" for side in SIDES for kind in get_args(Kind))
    return [
        each for each in await evaluation_store.children(tx, round_.comparison_id) if each.id.endswith(names)
    ]


def _with_rate(side: Side, by_case: list[Tally]) -> Side:
    if not (tallies := [each for each in by_case if each.graded]):
        return side
    total, counts = summed(tallies), [(each.passed, each.graded, 1) for each in tallies]
    return replace(side, pass_rate=pass_rate(total.passed, total.failed), interval=interval_of(counts))


def _with_findings(comparison: Comparison, conclusion: Conclusion, names: dict[int, str]) -> Comparison:
    lists = {
        finding: [name for case, name in names.items() if conclusion.findings.get(case) == finding]
        for finding in FINDINGS
    }
    return replace(
        comparison,
        broken=lists["broken"],
        fixed=lists["fixed"],
        drifted=lists["drifted"],
        flaky=lists["flaky"],
        unconfirmed=lists["unconfirmed"],
        counts={finding: len(found) for finding, found in lists.items()},
        verdict=conclusion.verdict,
        broadly="worse" if conclusion.broadly_worse else "better" if conclusion.broadly_better else None,
    )
