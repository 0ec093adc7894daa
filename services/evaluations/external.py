"""Grading answers that were produced elsewhere."""

import asyncio
from collections.abc import Sequence

from domain.access.actors import Actor
from domain.base import replace
from domain.errors import Invalid
from domain.evaluations.evaluations import EVALUATE_AGENT, Evaluation, EvaluationOptions
from domain.evaluations.external import ExternalAnswer, ExternalRun
from domain.evaluations.results import Result, graded
from domain.jobs import Origin
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import WORKER_CHECKS
from services.agents import agents, variants
from services.evaluations import evaluations, samples
from services.runtime import outbox
from services.runtime.backend import Tx
from store import suites
from store.evaluations import evaluations as evaluation_store


async def start(tx: Tx, actor: Actor, agent_id: str, run: ExternalRun, origin: Origin) -> Evaluation:
    """Stores a result for every case, so that the workflow asks no model but a judge."""
    agent = await agents.find(tx, actor, agent_id, "writer")
    evaluation_id, is_new = await outbox.claim(tx, actor, origin, EVALUATE_AGENT, agent_id, run)
    if not is_new:
        return await evaluations.load(tx, evaluation_id)
    variant = await variants.numbered(tx, agent, run.version)
    suite = await suites.current(tx, agent_id)
    options = EvaluationOptions(confirm=False, judge=run.judge)
    evaluation = await evaluations.create(
        tx, actor, variant, suite, "external", options, evaluation_id=evaluation_id
    )
    await evaluation_store.table.save(tx, evaluation, replace(evaluation, provider=None, model=run.model))
    plan, unclaimed, done = await samples.plan(tx, evaluation), {each.name: each for each in run.answers}, 0
    async for cases in suites.in_chunks(tx, agent_id, suite.revision):
        batch = await asyncio.to_thread(_results, plan, done, cases, unclaimed)
        await samples.save(tx, evaluation_id, batch)
        done += len(cases)
    if unclaimed:
        raise Invalid("answers: the suite has no case “{name}”.", name=next(iter(unclaimed)))
    return await evaluations.lifecycle.enqueue(tx, await evaluations.load(tx, evaluation_id), origin)


def _results(
    plan: samples.Plan, start: int, cases: Sequence[Case], unclaimed: dict[str, ExternalAnswer]
) -> list[Result]:
    """Grades what needs no model: an activity for each would take far longer than the checks."""
    results = []
    for sample, case in enumerate(cases, start):
        result = _with_answer(plan.blank_result(sample, case), unclaimed.pop(case.name, None))
        needs_worker = case.kind != "answer" or any(check.type in WORKER_CHECKS for check in case.checks)
        results.append(result if needs_worker else graded(case, result))
    return results


def _with_answer(blank: Result, given: ExternalAnswer | None) -> Result:
    if given:
        blank = replace(
            blank, answer=given.answer, finish_reason=given.finish_reason, latency_ms=given.latency_ms
        )
    if blank.answer is not None:
        return blank
    error = (given and given.error) or Message("No answer was sent for this case.", "no_answer")
    return replace(blank, status="error", error=error)
