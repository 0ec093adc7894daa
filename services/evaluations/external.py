import asyncio
from collections.abc import Sequence

from domain.access.actors import Actor
from domain.errors import Invalid
from domain.evaluations.evaluations import EVALUATE_AGENT, Evaluation, EvaluationOptions
from domain.evaluations.external import ExternalAnswer, ExternalRun
from domain.evaluations.results import Result, grade
from domain.jobs import Origin
from domain.suites.cases import Case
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
    await evaluation_store.change(tx, evaluation_id, provider=None, model=run.model)
    plan, unclaimed, done = await samples.plan(tx, evaluation), {each.name: each for each in run.answers}, 0
    async for cases in suites.in_chunks(tx, agent_id, suite.revision):
        batch = await asyncio.to_thread(_results, plan, done, cases, unclaimed)
        await samples.save(tx, evaluation_id, batch)
        done += len(cases)
    if unclaimed:
        raise Invalid("answers: the suite has no case “{name}”.", name=next(iter(unclaimed)))
    await outbox.start(tx, evaluations.job_for(evaluation), origin)
    return await evaluations.load(tx, evaluation_id)


def _results(
    plan: samples.Plan, start: int, cases: Sequence[Case], unclaimed: dict[str, ExternalAnswer]
) -> list[Result]:
    """Grades what needs no model: an activity for each would take far longer than the checks."""
    results = []
    for sample, case in enumerate(cases, start):
        result = _with_answer(plan.blank_result(sample, case), unclaimed.pop(case.name, None))
        needs_worker = case.kind != "answer" or any(check.type == "judge" for check in case.checks)
        is_settled_here = result.status is None and not needs_worker
        results.append(result.model_copy(update=vars(grade(case, result))) if is_settled_here else result)
    return results


def _with_answer(blank: Result, given: ExternalAnswer | None) -> Result:
    fields = dict(given or {})
    if given is None or given.answer is None:
        fields |= {"status": "error", "error": fields.get("error") or "No answer was sent for this case."}
    return blank.model_copy(update=fields)
