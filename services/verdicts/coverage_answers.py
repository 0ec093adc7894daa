"""The answers behind what was found of one rule."""

from typing import NamedTuple

from domain.access.actors import Actor
from domain.errors import NotFound
from domain.evaluations.results import Result
from domain.suites.cases import Case
from domain.verdicts.ablation import resampled
from domain.verdicts.coverage import BASE, EXACT, Coverage, Series
from domain.verdicts.significance import Pair
from services.agents import agents
from services.runtime.backend import Tx
from services.verdicts import coverage_rounds
from store.evaluations import results
from store.suites import suites


class Shown(NamedTuple):
    case: Case
    base: Result
    candidate: Result
    """Without the rule."""
    varied: Pair


async def of_rule(tx: Tx, actor: Actor, measured: Coverage, number: int) -> list[Shown]:
    """`measured` comes from `coverage.get`, and its rules are numbered from 1."""
    await agents.find(tx, actor, measured.agent_id)
    if not 1 <= number <= len(measured.rules):
        raise NotFound("There is no such page.")
    names, parts = measured.rules[number - 1].evidence, await coverage_rounds.parts_of(tx, measured.id)
    base, candidate = [await _first_answers(tx, parts, side, names) for side in (BASE, number)]
    cases = await suites.by_ids(tx, measured.agent_id, [each.case_id for each in candidate.values()])
    reworded = {series: ids for series, ids in parts.items() if series.wording != EXACT}
    answers = await coverage_rounds.answers_of(tx, reworded, [number])
    pairs = [(base[name], candidate[name]) for name in dict.fromkeys(names)]
    return [
        Shown(cases[one.case_id], one, other, resampled(answers, number, one.case_id)) for one, other in pairs
    ]


async def _first_answers(
    tx: Tx, parts: coverage_rounds.Parts, side: int, names: list[str]
) -> dict[str, Result]:
    return {
        result.name: result
        for evaluation_id in parts.get(Series(side, EXACT), [])
        for result in await results.by_names(tx, evaluation_id, names)
    }
