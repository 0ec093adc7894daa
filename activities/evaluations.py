from temporalio import activity

from activities.batching import Batcher
from activities.llm.client import Models
from activities.llm.faults import ProviderRefused
from activities.origin import require_own, this_workflow
from activities.samples import Sampler
from activities.trajectories import Trials
from domain.base import new_id
from domain.evaluations.evaluations import (
    BEGIN_EVALUATION,
    EVALUATE_SAMPLE,
    FINISH_EVALUATION,
    GRADE_TRIAL,
    EvaluateAgentInput,
    Evaluation,
    EvaluationEnding,
    EvaluationPlan,
    Sample,
    SampleOutcome,
    Trial,
)
from domain.runs.runs import ChildRun
from services.access import users
from services.evaluations import evaluations, samples
from services.runtime import outbox
from services.runtime.backend import Backend, Tx
from services.verdicts import comparisons

_FIRST_WINDOW = 48
_IDLE_SAMPLERS = 16
# Each may be running a command on a worker.
_TRIALS_AT_ONCE = 16


class EvaluationActivities:
    def __init__(self, backend: Backend, models: Models) -> None:
        self._backend, self._models = backend, models
        self._samplers: dict[str, Sampler] = {}
        self._openings = Batcher(self._open, linger=0)
        self._trials = Trials(backend)
        self._worker = new_id()[:6]

    @activity.defn(name=BEGIN_EVALUATION)
    async def begin(self, request: EvaluateAgentInput) -> EvaluationPlan:
        async with self._backend.transaction() as tx:
            if request.evaluation_id:
                evaluation = await evaluations.load(tx, request.evaluation_id)
            else:
                actor = await users.actor_named(tx, request.actor)
                evaluation = await evaluations.start(tx, actor, request.agent_id, request, this_workflow())
            require_own(evaluation)
            try:
                if evaluation.comparable_key is None:
                    await self._pin_models(tx, evaluation)
            except ProviderRefused as error:
                evaluation = await evaluations.finish(tx, evaluation.id, "failed", str(error))
        # Answers that were produced elsewhere may all be graded already.
        is_graded = evaluation.passed + evaluation.failed + evaluation.errors == evaluation.total
        return EvaluationPlan(
            evaluation_id=evaluation.id,
            agent_id=evaluation.agent_id,
            agent_version=evaluation.agent_version,
            samples=evaluation.total if evaluation.status == "running" and not is_graded else 0,
            window=_window(evaluation.concurrency) if evaluation.concurrency else _FIRST_WINDOW,
        )

    @activity.defn(name=EVALUATE_SAMPLE)
    async def evaluate(self, task: Sample) -> SampleOutcome:
        return await self._evaluate(task, has_run=False)

    @activity.defn(name=GRADE_TRIAL)
    async def grade_trial(self, task: Sample) -> SampleOutcome:
        outcome = await self._evaluate(task, has_run=True)
        await self._trials.folders.sweep()
        return outcome

    async def _evaluate(self, task: Sample, *, has_run: bool) -> SampleOutcome:
        sampler = self._samplers.get(task.evaluation_id) or await self._openings.submit(task.evaluation_id)
        status = await sampler.evaluate(task.sample, has_run=has_run)
        if status is None:
            return SampleOutcome(status="stopped")
        if isinstance(status, ChildRun):
            at_once = sampler.evaluation.concurrency or _TRIALS_AT_ONCE
            return SampleOutcome(status=Trial(sample=task, run=status, at_once=at_once))
        if fixed := sampler.evaluation.concurrency:
            return SampleOutcome(status=status, window=_window(fixed))
        # Evaluations on one model share its room evenly, so a small one never queues behind a large one.
        gate = self._models.gate(sampler.settings)
        others = [each for each in self._samplers.values() if each.is_busy and each is not sampler]
        sharing = 1 + sum(self._models.gate(each.settings) is gate for each in others)
        return SampleOutcome(status=status, worker=self._worker, window=_window(gate.room // sharing))

    @activity.defn(name=FINISH_EVALUATION)
    async def finish(self, finish: EvaluationEnding) -> Evaluation:
        async with self._backend.transaction() as tx:
            cause = finish.ending and f"Its workflow was {finish.ending}."
            evaluation = await evaluations.finish(tx, finish.evaluation_id, finish.ending, cause)
            if await outbox.close(tx, evaluation.id):
                await comparisons.confirm(tx, evaluation)
                evaluation = await evaluations.load(tx, evaluation.id)
        self._samplers.pop(evaluation.id, None)
        if evaluation.status != "completed":
            await self._trials.folders.sweep()
        return evaluation

    async def _pin_models(self, tx: Tx, evaluation: Evaluation) -> None:
        variant = await samples.variant_of(tx, evaluation.id)
        settings = self._models.resolve(variant.settings)
        judge = self._models.resolve_judge(evaluation.judge, settings)
        await samples.pin_models(tx, evaluation, variant.model_copy(update=settings.model_dump()), judge)

    async def _open(self, evaluation_ids: list[str]) -> list[Sampler]:
        idle = [key for key, each in self._samplers.items() if not each.is_busy and key not in evaluation_ids]
        for key in idle[:-_IDLE_SAMPLERS]:
            del self._samplers[key]
        opened = {key: self._samplers.get(key) for key in evaluation_ids}
        for key, sampler in opened.items():
            if sampler is None:
                async with self._backend.reading() as tx:
                    plan = await samples.plan(tx, await evaluations.load(tx, key))
                opened[key] = self._samplers[key] = Sampler(self._backend, self._models, self._trials, plan)
        return [sampler for key in evaluation_ids if (sampler := opened[key])]


def _window(calls: int) -> int:
    """More samples are pending than calls are in flight, so the provider never waits for Temporal."""
    return calls + calls // 2 + 8
