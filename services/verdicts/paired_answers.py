"""The answers of a comparison's two sides to the same cases."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from domain.access.actors import Actor
from domain.evaluations.results import Result, ResultQuery
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.verdicts.comparisons import Comparison, Finding
from domain.verdicts.evidence import Kind
from domain.verdicts.significance import Pair, summed
from services.agents import agents
from services.runtime.backend import Tx
from services.verdicts import resampling
from store.evaluations import results
from store.suites import suites


class Shown(NamedTuple):
    result: Result
    evaluation_id: str


@dataclass(frozen=True)
class Answers:
    case: Case
    base: Shown
    candidate: Shown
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
        found = await results.by_names(tx, candidate_id, names[start:stop])
        next_cursor = str(stop) if stop < len(names) else None
    else:
        query = ResultQuery(cursor=paging.cursor, limit=paging.limit * comparison.repeats)
        whole = await results.page(tx, candidate_id, query)
        found, next_cursor = whole.items, whole.next_cursor
    asked, bases = await resampling.resamples(tx, comparison), defaultdict[int, list[Shown]](list)
    # Answers from asking the base again take the place of stored ones.
    for evaluation_id in [*asked["recheck"][0], base_id]:
        superseded = set(bases)
        for result in await results.by_names(tx, evaluation_id, [each.name for each in found]):
            if result.status and result.case_id not in superseded:
                bases[result.case_id].append(Shown(result, evaluation_id))
    pairs: dict[int, tuple[Shown, Shown]] = {}
    for candidate in (each for each in found if each.status):
        for base in bases[candidate.case_id]:
            # Of a case's repeats, two that differ tell the most.
            if candidate.case_id not in pairs or base.result.status != candidate.status:
                pairs[candidate.case_id] = base, Shown(candidate, candidate_id)
    cases = await suites.by_ids(tx, comparison.agent_id, list(pairs))
    later = await resampling.resampled(tx, asked)
    return Page(
        [
            Answers(cases[case], *pair, later["varied"].get(case), _exact(later, case))
            for case, pair in pairs.items()
        ],
        next_cursor,
    )


def _exact(later: dict[Kind, dict[int, Pair]], case: int) -> Pair:
    recheck, exact = later["recheck"].get(case, Pair()), later["exact"].get(case, Pair())
    return Pair(summed([recheck.base, exact.base]), exact.candidate)
