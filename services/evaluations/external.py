"""Grading answers that were produced elsewhere."""

import asyncio
from collections.abc import Sequence

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import replace
from domain.errors import Invalid
from domain.evaluations.evaluations import Evaluation, EvaluationOptions
from domain.evaluations.external import ExternalAnswer, ExternalRun
from domain.evaluations.results import Result, graded
from domain.jobs import Identity
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import WORKER_CHECKS
from domain.suites.effort import is_quick
from services.agents import variants
from services.evaluations import evaluations, samples
from services.runtime.backend import Tx
from store.evaluations import evaluations as evaluation_store
from store.suites import suites


@evaluations.lifecycle.starts
async def start(tx: Tx, actor: Actor, agent: Agent, run: ExternalRun, identity: Identity) -> Evaluation:
    """Stores a result for every case, so that the workflow asks no model but a judge."""
    variant = await variants.numbered(tx, agent, run.version)
    suite = await suites.current(tx, agent.id)
    options = EvaluationOptions(confirm=False, judge=run.judge)
    evaluation = await evaluations.create(tx, identity, variant, suite, "external", options)
    await evaluation_store.table.save(tx, evaluation, replace(evaluation, provider=None, model=run.model))
    plan, unclaimed, done = await samples.plan(tx, evaluation), {each.name: each for each in run.answers}, 0
    async for cases in suites.in_chunks(tx, agent.id, suite.revision):
        batch = await asyncio.to_thread(_results, plan, done, cases, unclaimed)
        await samples.save(tx, evaluation.id, batch)
        done += len(cases)
    if unclaimed:
        raise Invalid("answers: the suite has no case “{name}”.", name=next(iter(unclaimed)))
    return await evaluations.load(tx, evaluation.id)


def _results(
    plan: samples.Plan, start: int, cases: Sequence[Case], unclaimed: dict[str, ExternalAnswer]
) -> list[Result]:
    """Grades what is quick and needs no model: an activity for each would take far longer than the checks."""
    results = []
    for sample, case in enumerate(cases, start):
        result = _with_answer(plan.blank_result(sample, case), unclaimed.pop(case.name, None))
        needs_worker = case.kind != "answer" or case.calls or case.checks_of(*WORKER_CHECKS)
        is_for_now = not needs_worker and is_quick(case, result.answer or "")
        results.append(graded(case, result) if is_for_now else result)
    return results


def _with_answer(blank: Result, given: ExternalAnswer | None) -> Result:
    if given:
        blank = replace(blank, **given.model_dump(exclude={"name", "error"}))
    if blank.answer is not None:
        return blank
    error = (given and given.error) or Message("No answer was sent for this case.", "no_answer")
    return replace(blank, status="error", error=error)
