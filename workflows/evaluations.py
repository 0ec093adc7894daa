"""An evaluation runs one activity for each sample, through a window that the workers size."""

import asyncio
from collections import Counter
from functools import partial

from temporalio import workflow
from temporalio.common import Priority

from domain.base import replace
from domain.evaluations.evaluations import (
    BEGIN_EVALUATION,
    EVALUATE_AGENT,
    EVALUATE_SAMPLE,
    EVALUATE_SAMPLES,
    FINISH_EVALUATION,
    EvaluateAgentInput,
    Evaluation,
    EvaluationEnding,
    EvaluationPlan,
    Sample,
    SampleOutcome,
    Samples,
    Trial,
)
from workflows.common import label, step
from workflows.trajectories import run_trial

# What one workflow's history holds with ease. A larger evaluation is split among child workflows.
SAMPLES_PER_WORKFLOW = 1000
_MOST_PENDING = 1500
_BULK = Priority(priority_key=4)


class _Window:
    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._wanted: dict[str, int] = {}
        self._pending = 0
        self._trials: asyncio.Semaphore | None = None
        self.size = samples.window
        self.counts = Counter[str]()

    async def start_all(self) -> None:
        for sample in range(self._samples.start, self._samples.stop):
            if self._pending >= self.size:
                await workflow.wait_condition(lambda: self._pending < self.size or self.is_stopped)
            if self.is_stopped:
                return
            task = Sample(evaluation_id=self._samples.evaluation_id, sample=sample)
            step(EVALUATE_SAMPLE, task, SampleOutcome, f"Case {sample + 1}").add_done_callback(self._count)
            self._pending += 1

    async def drain(self) -> None:
        await workflow.wait_condition(lambda: not self._pending or self.is_stopped)

    @property
    def is_stopped(self) -> bool:
        return "stopped" in self.counts

    def _count(self, activity: asyncio.Future[SampleOutcome]) -> None:
        # A sample whose activity failed for good is recorded as an error when the evaluation finishes.
        failed = activity.cancelled() or activity.exception()
        outcome = SampleOutcome(status="error") if failed else activity.result()
        if isinstance(status := outcome.status, Trial):
            self._trials = self._trials or asyncio.Semaphore(status.at_once)
            asyncio.create_task(run_trial(status, self._trials)).add_done_callback(self._count)
            return
        self._pending -= 1
        self.counts[status] += 1
        if outcome.window:
            self._wanted[outcome.worker] = outcome.window
            self.size = min(_MOST_PENDING, sum(self._wanted.values()))
        _show_progress(self.counts, self._samples.stop - self._samples.start)


@workflow.defn(name=EVALUATE_SAMPLES)
class EvaluateSamples:
    """A part of a large evaluation."""

    @workflow.run
    async def run(self, samples: Samples) -> dict[str, int]:
        window = _Window(samples)
        await window.start_all()
        if (parent := workflow.info().parent) and not window.is_stopped:
            # The next part starts now, so that the provider does not idle while this one drains.
            handle = workflow.get_external_workflow_handle(parent.workflow_id)
            await handle.signal(EvaluateAgent.part_started_all, replace(samples, window=window.size))
        await window.drain()
        return dict(window.counts)


@workflow.defn(name=EVALUATE_AGENT)
class EvaluateAgent:
    def __init__(self) -> None:
        self._started = self._window = self._parts_running = 0
        self._counts = Counter[str]()

    @workflow.run
    async def run(self, request: EvaluateAgentInput) -> Evaluation:
        begun = await step(BEGIN_EVALUATION, request, EvaluationPlan, "Pin the evaluation")
        label(begun.agent_id, begun.agent_version)
        _show_progress(self._counts, begun.samples)
        try:
            await (self._run_in_parts if begun.samples > SAMPLES_PER_WORKFLOW else self._run_here)(begun)
        except asyncio.CancelledError:
            cancelled = EvaluationEnding(evaluation_id=begun.evaluation_id, ending="cancelled")
            await step(FINISH_EVALUATION, cancelled, Evaluation, "Record the cancellation")
            raise
        finish = EvaluationEnding(evaluation_id=begun.evaluation_id)
        ended = await step(FINISH_EVALUATION, finish, Evaluation, "Total the results")
        # Temporal shows the workflow as completed even if the evaluation failed.
        workflow.set_current_details(f"Ended as {ended.status}. {workflow.get_current_details()}")
        return ended

    @workflow.signal
    def part_started_all(self, part: Samples) -> None:
        self._started, self._window = max(self._started, part.stop), part.window

    async def _run_here(self, begun: EvaluationPlan) -> None:
        window = _Window(
            Samples(evaluation_id=begun.evaluation_id, start=0, stop=begun.samples, window=begun.window)
        )
        await window.start_all()
        await window.drain()

    async def _run_in_parts(self, begun: EvaluationPlan) -> None:
        def count(part: asyncio.Future[dict[str, int]]) -> None:
            self._parts_running -= 1
            self._counts.update({"stopped": 1} if part.cancelled() or part.exception() else part.result())
            _show_progress(self._counts, begun.samples)

        self._window = begun.window
        while self._started < begun.samples and "stopped" not in self._counts:
            start, stop = self._started, min(self._started + SAMPLES_PER_WORKFLOW, begun.samples)
            part = await workflow.start_child_workflow(
                EvaluateSamples.run,
                Samples(evaluation_id=begun.evaluation_id, start=start, stop=stop, window=self._window),
                id=f"{workflow.info().workflow_id}/{start + 1}-{stop}",
                static_summary=f"Cases {start + 1} to {stop} of {begun.samples}",
                search_attributes=workflow.info().typed_search_attributes,
                priority=_BULK,
            )
            self._parts_running += 1
            part.add_done_callback(count)
            await workflow.wait_condition(partial(self._is_past, start))
        await workflow.wait_condition(lambda: not self._parts_running or "stopped" in self._counts)

    def _is_past(self, sample: int) -> bool:
        return self._started > sample or "stopped" in self._counts


def _show_progress(counts: Counter[str], total: int) -> None:
    passed, failed, errors = counts["passed"], counts["failed"], counts["error"]
    workflow.set_current_details(
        f"{passed + failed + errors} of {total} done: {passed} passed, {failed} failed, {errors} errors."
    )
