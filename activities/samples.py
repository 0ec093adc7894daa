"""Answers and grades the samples of one evaluation, on one worker."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity

from activities.batching import Batcher
from activities.llm.client import Models
from activities.llm.endpoint import Request
from activities.llm.faults import CallFailed, ProviderGone, ProviderRefused, RetryLater
from activities.llm.slots import Slots
from activities.llm.structured import ask_for
from activities.trajectories import Trials
from domain.agents.compiler import fill
from domain.base import digest, replace
from domain.errors import Invalid, Unavailable
from domain.evaluations import judge
from domain.evaluations.providers import CallContext
from domain.evaluations.results import Answer, Grade, Result, ResultStatus, grade
from domain.evaluations.usage import Account, Purpose
from domain.jobs import Ending
from domain.runs.runs import ChildRun
from domain.suites.cases import Case, as_messages
from domain.suites.checks import check_result
from services.evaluations import evaluations, samples
from services.evaluations.samples import Plan
from services.runtime.backend import Backend

_LINGER_SECONDS = 0.02
# Patterns match in linear time, yet a large one on a long answer takes seconds: that must not hold the loop.
_LONG_ANSWER = 1000
_GRADERS = ThreadPoolExecutor(4, thread_name_prefix="grader")


async def stop_evaluation(
    backend: Backend, evaluation_id: str, error: ProviderRefused | ProviderGone
) -> None:
    async with backend.transaction() as tx:
        ending: Ending | None = "failed" if isinstance(error, ProviderRefused) else None
        await evaluations.finish(tx, evaluation_id, ending, str(error))


async def note_stall(backend: Backend, evaluation_id: str, retry: RetryLater) -> None:
    with suppress(Unavailable):
        async with backend.transaction() as tx:
            await samples.stall(tx, evaluation_id, retry.waiting_on, retry.delay + timedelta(seconds=10))


class Sampler:
    def __init__(self, backend: Backend, models: Models, trials: Trials, plan: Plan) -> None:
        self._backend, self._models, self._trials, self._plan = backend, models, trials, plan
        self.evaluation = evaluation = plan.evaluation
        self.settings = plan.variant.settings
        self._judge_digest = digest(evaluation.judge)
        size = evaluation.concurrency
        self._slots = Slots(models.leases, f"evaluation {evaluation.id}", size) if size else None
        self._loads = Batcher(self._load, _LINGER_SECONDS)
        self._lookups = Batcher(self._look_up, _LINGER_SECONDS)
        self._saves = Batcher(self._save, _LINGER_SECONDS)
        self._under_way: set[asyncio.Timeout] = set()
        self._has_ended = evaluation.status != "running"
        self._stall_noted_at = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    async def evaluate(self, sample: int, *, has_run: bool = False) -> ResultStatus | ChildRun | None:
        """A trajectory case first gives the run that it needs. None once the evaluation has ended."""
        try:
            async with asyncio.timeout(None) as interruption:
                self._under_way.add(interruption)
                try:
                    return None if self._has_ended else await self._evaluate(sample, has_run)
                finally:
                    self._under_way.discard(interruption)
        except TimeoutError:
            return None
        except RetryLater as retry:
            await self._note_stall(retry)
            raise
        except (ProviderRefused, ProviderGone) as error:
            await stop_evaluation(self._backend, self.evaluation.id, error)
            self._end()
            return None

    async def _evaluate(self, sample: int, has_run: bool) -> ResultStatus | ChildRun | None:
        case, result = await self._loads.submit(sample)
        if result.status:
            return result.status
        try:
            if case.kind == "answer":
                result = await self._answer(case, result) if result.answer is None else result
            elif not has_run:
                return await self._trials.begin(self._plan, case, result)
            elif result.answer is None:
                result = await self._trials.inspect(case, result)
            if result.status is None:
                result = await self._grade(case, result)
        except (ProviderRefused, ProviderGone):
            raise
        except (CallFailed, Invalid) as error:
            result = replace(result, status="error", error=str(error))
        await self._saves.submit(replace(result, attempts=activity.info().attempt))
        return result.status

    async def _answer(self, case: Case, result: Result) -> Result:
        variant = self._plan.variant
        messages = [
            {"role": "system", "content": fill(variant.prompt, variant.variables, case.vars)},
            *(message.model_dump() for message in as_messages(case.input)),
        ]
        context = CallContext(agent_id=variant.agent_id, version=variant.version, vars=case.vars)
        request_digest = digest(variant.agent_id, self.settings, messages, case.vars, result.repeat)
        if self.evaluation.reuse and (stored := await self._lookups.submit(request_digest)):
            is_same_grading = (stored.case_id, stored.judge_digest) == (result.case_id, self._judge_digest)
            kept = [*Answer.model_fields, "request_digest"]
            if is_same_grading and stored.status != "error":
                kept += [*Grade.model_fields, "judge_digest"]
            return result.model_copy(update={name: getattr(stored, name) for name in kept} | {"reused": True})
        request = Request(
            self.settings,
            messages,
            self._account("evaluation"),
            context=context,
            slots=self._slots,
            improvement_id=self._plan.improvement_id,
        )
        reply = await self._models.ask(request)
        return replace(
            result,
            answer=reply.text,
            finish_reason=reply.finish_reason,
            latency_ms=reply.latency_ms,
            usage=reply.usage,
            request_digest=request_digest,
        )

    async def _grade(self, case: Case, result: Result) -> Result:
        judged, used = list(result.checks), result.usage
        rubrics = [] if result.defect else [check for check in case.checks if check.type == "judge"]
        if rubrics:
            # Stored first, so that a retry for the judge's sake does not ask for the answer again.
            await self._saves.submit(result)
        for check in rubrics:
            messages = judge.judge_messages(check.value, case, result.answer or "")
            request = Request(
                self.evaluation.judge,
                messages,
                self._account("judge"),
                schema=judge.SCHEMA,
                slots=self._slots,
                improvement_id=self._plan.improvement_id,
            )
            try:
                judgement, usage = await ask_for(judge.JudgeReply, self._models, request)
            except CallFailed as error:
                raise type(error)(f"Judge: {error}") from None
            judged.append(check_result(check, judgement.verdict == "pass", judgement.reason))
            used += usage
        if len(result.answer or "") > _LONG_ANSWER:
            graded = await asyncio.wrap_future(_GRADERS.submit(grade, case, result, judged))
        else:
            graded = grade(case, result, judged)
        return result.model_copy(update=vars(graded) | {"usage": used, "judge_digest": self._judge_digest})

    def _account(self, purpose: Purpose) -> Account:
        return Account(purpose, self.evaluation.agent_id, self.evaluation.org_unit_id)

    def _end(self) -> None:
        """Interrupts the samples under way, which Temporal would cancel only at their next heartbeat."""
        self._has_ended = True
        while self._under_way:
            self._under_way.pop().reschedule(0)

    async def _note_stall(self, retry: RetryLater) -> None:
        if time.monotonic() - self._stall_noted_at > 1:
            self._stall_noted_at = time.monotonic()
            await note_stall(self._backend, self.evaluation.id, retry)

    async def _load(self, numbers: list[int]) -> list[tuple[Case, Result]]:
        async with self._backend.reading() as tx:
            return await samples.load(tx, self._plan, numbers)

    async def _look_up(self, request_digests: list[str]) -> list[Result | None]:
        async with self._backend.reading() as tx:
            found = await samples.latest_answers(tx, request_digests)
        return [found.get(each) for each in request_digests]

    async def _save(self, results: list[Result]) -> list[None]:
        async with self._backend.transaction() as tx:
            if not await samples.save(tx, self.evaluation.id, results):
                self._end()
        return [None] * len(results)
