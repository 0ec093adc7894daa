"""The answers of a comparison's two sides to the same cases."""

from dataclasses import dataclass

from domain.access.actors import Actor
from domain.evaluations.results import Result, ResultQuery
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.verdicts.comparisons import Comparison, Finding
from domain.verdicts.evidence import Pair
from services.agents import agents
from services.runtime.backend import Tx
from store import suites
from store.evaluations import evaluations, results
from store.verdicts import comparisons


@dataclass(frozen=True)
class Answers:
    case: Case
    base: Result
    candidate: Result
    resampled: Pair | None
    """How the case fared when both sides were asked again."""


async def page(
    tx: Tx, actor: Actor, comparison: Comparison, finding: Finding | None, paging: Paging
) -> Page[Answers]:
    """The cases with this finding, or all. `comparison` comes from `comparisons.get`."""
    await agents.find(tx, actor, comparison.agent_id)
    base_id, candidate_id = comparison.base.evaluation_id, comparison.candidate.evaluation_id
    if not (base_id and candidate_id):
        return Page([], None)
    if finding:
        names, start = getattr(comparison, finding), int(paging.cursor or 0)
        stop = start + paging.limit
        found = await results.by_names(tx, base_id, names[start:stop])
        next_cursor = str(stop) if stop < len(names) else None
    else:
        query = ResultQuery(cursor=paging.cursor, limit=paging.limit * comparison.repeats)
        whole = await results.page(tx, base_id, query)
        found, next_cursor = whole.items, whole.next_cursor
    # Both sides ran the same suite as often, so a sample has one number on both.
    others = await results.by_samples(tx, candidate_id, [result.sample for result in found])
    pairs: dict[int, tuple[Result, Result]] = {}
    for base in found:
        candidate = others.get(base.sample)
        # Of a case's repeats, one in which the sides differ tells the most.
        if candidate and candidate.status and (base.case_id not in pairs or base.status != candidate.status):
            pairs[base.case_id] = base, candidate
    cases = await suites.by_ids(tx, comparison.agent_id, list(pairs))
    resampled = await _resampled(tx, comparison)
    return Page(
        [Answers(cases[case], *pair, resampled.get(case)) for case, pair in pairs.items()], next_cursor
    )


async def _resampled(tx: Tx, comparison: Comparison) -> dict[int, Pair]:
    rounds = [each.id for each in await evaluations.children(tx, comparison.id) if each.kind == "resample"]
    base, candidate = ([each for each in rounds if f"-{side}-" in each] for side in comparison.sides)
    return {case: pair for case, (_, pair) in (await comparisons.tallies(tx, base, candidate)).items()}
