"""Takes each sample of one evaluation through its target and its graders, on one worker."""

import asyncio
from contextlib import suppress

from temporalio import activity
from temporalio.service import RPCError

from activities.batching import LINGER_SECONDS, Batcher
from activities.graders import GRADERS
from activities.graders.checker import Checker
from activities.llm.client import Models
from activities.llm.faults import ProviderGone, ProviderRefused, RetryLater
from activities.seams import Context, EvaluationEnded
from activities.targets import TARGETS
from activities.tools.folders import Folders
from domain.base import replace
from domain.errors import Conflict, DatabaseUnavailable, Refusal
from domain.evaluations.evaluations import SAMPLE_STALLED
from domain.evaluations.results import Output, Result, unmeasured
from domain.forgetting.sought import ERASED
from domain.jobs import Ending
from domain.runs.runs import ChildRun
from domain.suites.cases import Case
from services.evaluations import evaluations, samples
from services.runtime.backend import Backend

_WATCH_SECONDS = 2


async def stop_evaluation(
    backend: Backend, evaluation_id: str, error: ProviderRefused | ProviderGone
) -> None:
    async with backend.transaction() as tx:
        ending: Ending = "failed" if isinstance(error, ProviderRefused) else "completed"
        await evaluations.end(tx, evaluation_id, ending, error.message)


class Sampler:
    def __init__(self, backend: Backend, models: Models, folders: Folders, plan: samples.Plan) -> None:
        self._saves = Batcher(self._save, LINGER_SECONDS)
        context = Context(backend, models, folders, plan, self._saves.submit)
        self._context, self._backend, self._plan = context, backend, plan
        self.evaluation, self.settings = context.evaluation, context.plan.variant.settings
        self._targets = [target(context) for target in TARGETS]
        self._graders = [grader(context) for grader in GRADERS]
        self._checker = Checker()
        self._loads = Batcher(self._load, LINGER_SECONDS)
        self._under_way: set[asyncio.Timeout] = set()
        self._has_ended = self.evaluation.status != "running"
        self._watcher: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    async def evaluate(self, sample: int, *, has_run: bool) -> Result | ChildRun:
        """The stored result, or the run that must come first. Raises `EvaluationEnded`."""
        if self._has_ended:
            raise EvaluationEnded
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            async with asyncio.timeout(None) as interruption:
                self._under_way.add(interruption)
                try:
                    return await self._evaluate(sample, has_run)
                finally:
                    self._under_way.discard(interruption)
        except RetryLater as retry:
            if retry.has_stalled:
                await self._report_stall(sample)
            raise
        except (ProviderRefused, ProviderGone) as error:
            await stop_evaluation(self._backend, self.evaluation.id, error)
            self._end()
            raise EvaluationEnded from None
        except TimeoutError:
            if not interruption.expired():
                raise
            raise EvaluationEnded from None

    async def _evaluate(self, sample: int, has_run: bool) -> Result | ChildRun:
        case, result = await self._loads.submit(sample)
        if result.status:
            return result
        target = next(each for each in self._targets if each.takes(case))
        try:
            if case.input == ERASED:
                raise Conflict("This case was erased.", code="erased")
            if not has_run and (run := await target.run_needed(case, result)):
                return run
            result, conduct = await target.produce(case, result)
            # No judge is paid for an answer that is bound to be an error.
            for grader in () if unmeasured(case, result) else self._graders:
                is_done = result.status or any(check.type in grader.types for check in result.checks)
                if not is_done and grader.is_due(case, result):
                    result = await grader.grade(case, Output(result, conduct))
            result = await self._checker.graded(case, result)
        except (ProviderRefused, ProviderGone, DatabaseUnavailable):
            raise
        except Refusal as refusal:
            result = replace(result, status="error", error=refusal.message)
        result = replace(
            result, attempts=activity.info().attempt, judge_digest=self._context.grading_digest(case)
        )
        await self._saves.submit(result)
        return result

    async def _watch(self) -> None:
        """Temporal tells of a stop at the next heartbeat, and very many waiting samples can swamp it."""
        await asyncio.sleep(_WATCH_SECONDS)
        while self._under_way:
            with suppress(DatabaseUnavailable):
                async with self._backend.reading() as tx:
                    if not await samples.is_running(tx, self.evaluation.id):
                        self._end()
            await asyncio.sleep(_WATCH_SECONDS)

    def _end(self) -> None:
        """Interrupts the samples under way."""
        self._has_ended = True
        while self._under_way:
            self._under_way.pop().reschedule(0)

    async def _report_stall(self, sample: int) -> None:
        """Its workflow then tries other samples, which tells a few bad cases from an outage."""
        info = activity.info()
        workflow = self._backend.temporal.get_workflow_handle(
            str(info.workflow_id), run_id=info.workflow_run_id
        )
        with suppress(RPCError):
            await workflow.signal(SAMPLE_STALLED, sample)

    async def _load(self, numbers: list[int]) -> list[tuple[Case, Result]]:
        async with self._backend.reading() as tx:
            return await samples.load(tx, self._plan, numbers)

    async def _save(self, results: list[Result]) -> list[None]:
        async with self._backend.transaction() as tx:
            if not await samples.save(tx, self.evaluation.id, results):
                self._end()
        return [None] * len(results)
