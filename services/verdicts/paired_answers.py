"""The answers of a comparison's two sides to the same cases."""

from dataclasses import dataclass

from domain.access.actors import Actor
from domain.evaluations.results import Result, ResultQuery
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.verdicts.comparisons import Comparison, Finding
from domain.verdicts.evidence import Kind
from domain.verdicts.significance import Pair, Tally
from services.agents import agents
from services.runtime.backend import Tx
from services.verdicts import resampling
from store import suites
from store.evaluations import results


@dataclass(frozen=True)
class Answers:
    case: Case
    base: Result
    candidate: Result
    varied: Pair | None
    """How the case fared when both sides were asked again, with inert lines."""
    exact: Pair
    """And with the exact text."""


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
    for recheck_id in await resampling.rechecks(tx, comparison):
        for again in await results.by_names(tx, recheck_id, [base.name for base, _ in pairs.values()]):
            _, candidate = pairs[again.case_id]
            if again.status not in (None, candidate.status):
                pairs[again.case_id] = again, candidate
    cases = await suites.by_ids(tx, comparison.agent_id, list(pairs))
    later = await resampling.resampled(tx, comparison)
    return Page(
        [
            Answers(cases[case], *pair, later["varied"].get(case), _exact(later, case))
            for case, pair in pairs.items()
        ],
        next_cursor,
    )


def _exact(later: dict[Kind, dict[int, Pair]], case: int) -> Pair:
    recheck, exact = later["recheck"].get(case, Pair()), later["exact"].get(case, Pair())
    return Pair(Tally(*map(sum, zip(recheck.base, exact.base, strict=True))), exact.candidate)
