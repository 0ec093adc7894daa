"""What a measurement of coverage does next. Each round is a few evaluations that run side by side."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import EvaluationOptions, comparable_key
from domain.evaluations.judge import judge_digest
from domain.verdicts.ablation import ENOUGH_CASES, Ablation, Answers, Outcome
from domain.verdicts.coverage import (
    BASE,
    EXACT,
    Coverage,
    CoveragePlan,
    CoverageRound,
    CoverageState,
    RuleCoverage,
    Series,
)
from services.evaluations import evaluations
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import coverage
from services.verdicts.track_record import tallies
from store.evaluations import evaluations as evaluation_store
from store.suites import suites
from store.verdicts import baselines
from store.verdicts import coverage as coverage_store

Parts = dict[Series, list[str]]
"""The ids of a measurement's evaluations."""


async def pin(tx: Tx, state: CoverageState, base: Variant, judge: ModelSettings) -> None:
    """Stores the models as a worker resolved them, and the baseline if there is one."""
    key = comparable_key(state.suite_revision, base, 1, judge)
    baseline_id = await baselines.of_variant(tx, base, key, or_incomplete=True, with_answers=True)
    pinned = replace(state, base=base, judge=judge, judge_digest=judge_digest(judge), baseline_id=baseline_id)
    await coverage_store.table.save(tx, state, pinned)


async def plan(tx: Tx, round_: CoverageRound) -> CoveragePlan:
    """The round's evaluations, or the ended record. It is idempotent."""
    state = await coverage.load(tx, round_.coverage_id, lock=True)
    if state.status == "running" and state.round < round_.number:
        await _advance(tx, await coverage_store.table.save(tx, state, replace(state, round=round_.number)))
        state = await coverage.load(tx, state.id)
    about = CoveragePlan(**dict(state), coverage_id=state.id, rules_left=state.counts["pending"])
    if state.status != "running":
        await outbox.remove(tx, state.id)
        return replace(about, ended=Coverage(**dict(state)))
    return replace(about, evaluations=await evaluations.due_children(tx, state.id))


async def parts_of(tx: Tx, coverage_id: str) -> Parts:
    parts = defaultdict[Series, list[str]](list)
    for each in await evaluation_store.children(tx, coverage_id):
        *_, side, wording = each.id.split("-")
        parts[Series(int(side), int(wording))].append(each.id)
    return dict(parts)


async def answers_of(tx: Tx, parts: Parts, rules: Iterable[int]) -> Answers:
    """Of the base, and of the sides without these rules."""
    sides = {BASE, *rules}
    return {series: await tallies(tx, ids) for series, ids in parts.items() if series.side in sides}


async def _advance(tx: Tx, state: CoverageState) -> None:
    children = await evaluations.ended_children(tx, state.id)
    # One with an `error` has given up on its provider, and so would the next.
    if lost := next((each for each in children if each.error), None):
        await coverage.end(tx, state.id, "cancelled" if lost.status == "cancelled" else "failed", lost.error)
        return
    pending = [number for number, each in enumerate(state.rules, 1) if each.status == "pending"]
    ablation = await _ablation(tx, state, pending)
    settled, asks = await asyncio.to_thread(ablation.next_round, pending, state.budget - state.planned_calls)
    rules = [
        await _settled(tx, state.agent_id, each, settled[number]) if number in settled else each
        for number, each in enumerate(state.rules, 1)
    ]
    state = await coverage_store.table.save(tx, state, replace(state, rules=rules))
    for series, case_ids in asks.items():
        await _ask(tx, state, series, case_ids)
    if not asks:
        ended = replace(state, status="incomplete" if state.counts["unmeasured"] else "completed")
        await coverage.lifecycle.end_as(tx, state, ended)


async def _ablation(tx: Tx, state: CoverageState, pending: list[int]) -> Ablation:
    cases = await suites.case_ids(tx, state.agent_id, state.suite_revision)
    parts = await parts_of(tx, state.id)
    by_rule, in_suite = await coverage_store.cases_by_rule(tx, state.agent_id), set(cases)
    left_out = [ids for series, ids in parts.items() if series.side != BASE and series.wording == EXACT]
    return Ablation(
        cases,
        named={rule: sorted(by_rule.get(state.rules[rule - 1].rule, set()) & in_suite) for rule in pending},
        stored=await tallies(tx, [state.baseline_id] if state.baseline_id else []),
        answers=await answers_of(tx, parts, pending),
        without_any=await tallies(tx, [each for ids in left_out for each in ids]),
    )


async def _ask(tx: Tx, state: CoverageState, series: Series, case_ids: list[int]) -> None:
    await evaluations.create(
        tx,
        state.part(f"{state.round}-{series.side}-{series.wording}"),
        state.variant(series),
        await suites.add_revision(tx, state.agent_id, case_ids),
        "resample",
        EvaluationOptions(repeats=series.repeats, judge=state.judge, confirm=False),
        state.id,
        # One seed for a wording, so that every side gets the same lines in whichever round it is asked.
        wording_seed=None if series.wording == EXACT else f"{state.id} {series.wording}",
    )


async def _settled(tx: Tx, agent_id: str, rule: RuleCoverage, outcome: Outcome) -> RuleCoverage:
    async def names(case_ids: Sequence[int]) -> list[str]:
        return sorted(await suites.names(tx, agent_id, case_ids[:ENOUGH_CASES])) if case_ids else []

    lists = outcome.broken, outcome.fixed, outcome.shifted, outcome.unconfirmed
    broken, fixed, shifted, unconfirmed = [await names(each) for each in lists]
    partial = outcome.partial or max(map(len, lists)) > ENOUGH_CASES
    rule = replace(
        rule, broken=broken, fixed=fixed, shifted=shifted, unconfirmed=unconfirmed, partial=partial
    )
    if outcome.status == "budget" or outcome.status == "errors":
        return replace(rule, status="unmeasured", cause=outcome.status)
    return replace(rule, status=outcome.status)
