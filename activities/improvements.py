from activities.base import Activities, implements, own_job
from activities.llm.faults import CallFailed, ProviderRefused
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.base import replace
from domain.errors import Refusal, Unavailable
from domain.evaluations.usage import Account
from domain.messages import Message
from domain.proposals import proposer
from domain.proposals.improvements import (
    ADVANCE_IMPROVEMENT,
    ASK_PROPOSER,
    BEGIN_IMPROVEMENT,
    CANCEL_IMPROVEMENT,
    ImproveAgentInput,
    ImprovementState,
    ImprovementStep,
    StepPlan,
)
from services.proposals import improvement_steps, improvements
from services.runtime.backend import Tx


class ImprovementActivities(Activities):
    lifecycle = improvements.lifecycle

    @implements(BEGIN_IMPROVEMENT)
    async def begin(self, request: ImproveAgentInput) -> StepPlan:
        async with self._backend.transaction() as tx:
            state = await own_job(
                tx, improvements.lifecycle, improvements.start, request, request.improvement_id
            )
            try:
                if state.status == "running" and state.baseline_id is None:
                    await self._pin(tx, state)
            except ProviderRefused as error:
                await improvements.end(tx, state.id, "failed", error.message)
            return await improvement_steps.plan(tx, state.id)

    @implements(ADVANCE_IMPROVEMENT)
    async def advance(self, step: ImprovementStep) -> StepPlan:
        try:
            async with self._backend.transaction() as tx:
                await improvement_steps.advance(tx, step)
                return await improvement_steps.plan(tx, step.improvement_id)
        except Unavailable:
            raise
        except Refusal as refusal:
            return await self._fail(step, refusal.message)

    @implements(ASK_PROPOSER)
    async def ask_proposer(self, step: ImprovementStep) -> StepPlan:
        async with self._backend.transaction() as tx:
            state = await improvements.load(tx, step.improvement_id)
            if state.status != "running" or state.step >= step.number:
                return await improvement_steps.plan(tx, state.id)
            shown = await improvement_steps.shown(tx, state)
        request = Request(
            state.proposer,
            proposer.messages(state.agent, shown, state.candidates),
            Account("improvement", state.agent_id, state.org_unit_id),
            state.id,
            schema=proposer.schema(state.agent),
            improvement_id=state.id,
        )
        try:
            suggested, used = await ask_for(proposer.Suggestions, self._models, request)
        except CallFailed as error:
            return await self._fail(step, Message("Proposer: {cause}", error.code, cause=error.message))
        async with self._backend.transaction() as tx:
            await improvement_steps.try_out(tx, step, suggested, used)
            return await improvement_steps.plan(tx, state.id)

    @implements(CANCEL_IMPROVEMENT)
    async def cancel(self, improvement_id: str) -> str:
        return await self._record_cancellation(improvements.lifecycle, improvement_id)

    async def _pin(self, tx: Tx, state: ImprovementState) -> None:
        settings, suggester = self._models.resolve(state.base.settings), state.proposer
        if not suggester.provider:
            suggester = replace(
                suggester, provider=settings.provider, model=suggester.model or settings.model
            )
        judge = self._models.resolve_judge(state.judge, settings)
        await improvement_steps.pin(tx, state, settings, self._models.resolve(suggester), judge)

    async def _fail(self, step: ImprovementStep, error: str) -> StepPlan:
        async with self._backend.transaction() as tx:
            await improvement_steps.fail(tx, step.improvement_id, error)
            return await improvement_steps.plan(tx, step.improvement_id)
