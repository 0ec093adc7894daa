"""The runs behind trajectory cases."""

from domain.access.actors import Actor
from domain.base import digest, replace
from domain.errors import Invalid
from domain.evaluations.conversations import steps_of_run
from domain.evaluations.results import Output, Result, total
from domain.evaluations.usage import Usage
from domain.jobs import WORKFLOW_LOST
from domain.messages import Message
from domain.runs.runs import ChildRun, NewRun, RunPlan, Staging
from domain.runs.tools import Tool
from domain.suites.cases import Case
from domain.suites.trajectories import Conduct, actions
from domain.verdicts.wording import inert_line
from services.access import users
from services.evaluations import samples
from services.evaluations.samples import Plan
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import Tx
from store.agents import agents as agent_store
from store.evaluations import evaluations, trajectories
from store.runs import transcripts

awaited_among = trajectories.awaited_among


async def begin(tx: Tx, plan: Plan, case: Case, blank: Result, mocked: list[Tool]) -> ChildRun | None:
    """Makes the sample's run. None if the evaluation has ended, and the caller must then roll back."""
    evaluation = plan.evaluation
    if blank.run_id:
        run = await runs.load(tx, blank.run_id)
        return ChildRun(**dict(run)) if await evaluations.table.lock(tx, evaluation.id) else None
    run = await runs.create_trial(
        tx,
        await viewer(tx, plan),
        plan.variant,
        NewRun(prompt=case.input, vars=case.vars),
        case.files,
        # So a second attempt that overlaps the first fails, and its retry finds the run.
        run_id=digest(evaluation.id, blank.sample)[:16],
        staging=Staging(tools=mocked, mocks=case.mocks, user=case.user, judge=evaluation.judge),
        evaluation_id=evaluation.id,
        improvement_id=plan.improvement_id,
        last_line=inert_line(evaluation.wording_seed, blank),
    )
    position = await transcripts.length(tx, run.id)
    first = RunPlan(**dict(run), run_id=run.id, position=position, max_turns=run.variant.max_turns)
    # Last, as it locks the evaluation, for which all its other samples wait.
    is_running = await samples.save(tx, evaluation.id, [replace(blank, run_id=run.id)])
    return ChildRun(**dict(run), plan=first) if is_running else None


async def conclude(tx: Tx, result: Result) -> Output:
    """What a run did, once its workflow has closed."""
    run = await runs.load(tx, str(result.run_id))
    if run.status == "running":
        run = await runs.end(tx, run.id, "failed", WORKFLOW_LOST)
    await outbox.remove(tx, run.id)
    family, generation = [run], [run.id]
    while generation := await trajectories.delegated_by(tx, generation):
        family += [await runs.load(tx, each) for each in generation]
    used = sum((each.usage for each in family), Usage())
    # A provider's fault, here or in a delegated run, says nothing about the agent.
    if lost := next((each for each in family if each.answer is None and each.status != "turn_limit"), None):
        return Output(replace(result, status="error", error=lost.error, usage=used + run.user_usage))
    steps = [each.steps(await transcripts.read(tx, each.id)) for each in family]
    conduct = Conduct(
        finished=run.status != "turn_limit",
        turns=run.turns,
        tokens=used.input_tokens + used.output_tokens,
        actions=[actions(each) for each in steps],
    )
    answered = replace(
        result,
        answer=run.answer or "",
        conversation=steps_of_run(steps[0] if run.answer is None else steps[0][:-1]),
        finish_reason={"completed": "stop", "failed": "length"}.get(run.status, run.status),
        # An answer that an earlier attempt stored has the judge's calls so far too.
        usage=used + run.user_usage if result.answer is None else result.usage,
        latency_ms=total([each.latency_ms for each in family]),
        cost=total([each.usage.cost for each in family]),
    )
    return Output(answered, conduct)


async def stop_all(tx: Tx, evaluation_id: str) -> None:
    for run_id in await trajectories.awaited_by(tx, evaluation_id):
        await runs.lifecycle.stop(tx, run_id, Message("Its evaluation has ended.", "cancelled"))


async def viewer(tx: Tx, plan: Plan) -> Actor:
    """Sees only what every reader of the results sees, so that the results leak nothing."""
    evaluation = plan.evaluation
    if (agent := await agent_store.get(tx, evaluation.agent_id)) is None:
        raise Invalid("The agent “{id}” was deleted.", id=evaluation.agent_id)
    unit = await users.require_unit(tx, agent.org_unit_id)
    return Actor(
        subject=evaluation.author,
        kind="service",
        role="writer",
        org_unit_id=evaluation.org_unit_id,
        lineage=tuple(unit.lineage) if unit else (),
    )
