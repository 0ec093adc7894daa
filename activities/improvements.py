from temporalio import activity

from activities.llm.client import Models
from activities.llm.endpoint import Request
from activities.llm.faults import CallFailed, ProviderRefused
from activities.llm.structured import ask_for
from activities.origin import require_own, this_workflow
from domain.errors import Refusal, Unavailable
from domain.evaluations.usage import Account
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
from services.access import users
from services.proposals import improvement_steps, improvements
from services.runtime import outbox
from services.runtime.backend import Backend, Tx


class ImprovementActivities:
    def __init__(self, backend: Backend, models: Models) -> None:
        self._backend, self._models = backend, models

    @activity.defn(name=BEGIN_IMPROVEMENT)
    async def begin(self, request: ImproveAgentInput) -> StepPlan:
        async with self._backend.transaction() as tx:
            improvement_id = request.improvement_id
            if not improvement_id:
                actor = await users.actor_named(tx, request.actor)
                started = await improvements.start(tx, actor, request.agent_id, request, this_workflow())
                improvement_id = started.id
            state = await improvements.load(tx, improvement_id, lock=True)
            require_own(state)
            try:
                if state.status == "running" and state.baseline_id is None:
                    await self._pin(tx, state)
            except ProviderRefused as error:
                await improvements.abandon(tx, state.id, "failed", str(error))
            return await improvement_steps.plan(tx, state.id)

    @activity.defn(name=ADVANCE_IMPROVEMENT)
    async def advance(self, step: ImprovementStep) -> StepPlan:
        try:
            async with self._backend.transaction() as tx:
                await improvement_steps.advance(tx, step)
                return await improvement_steps.plan(tx, step.improvement_id)
        except Unavailable:
            raise
        except Refusal as refusal:
            return await self._give_up(step, str(refusal))

    @activity.defn(name=ASK_PROPOSER)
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
            schema=proposer.SCHEMA,
            improvement_id=state.id,
        )
        try:
            suggested, used = await ask_for(proposer.Suggestions, self._models, request)
        except CallFailed as error:
            return await self._give_up(step, f"Proposer: {error}")
        async with self._backend.transaction() as tx:
            await improvement_steps.try_out(tx, step, suggested, used)
            return await improvement_steps.plan(tx, state.id)

    @activity.defn(name=CANCEL_IMPROVEMENT)
    async def cancel(self, improvement_id: str) -> str:
        async with self._backend.transaction() as tx:
            ended = await improvements.abandon(tx, improvement_id, "cancelled", "Its workflow was cancelled.")
            await outbox.close(tx, improvement_id)
        return ended.status

    async def _pin(self, tx: Tx, state: ImprovementState) -> None:
        settings, suggester = self._models.resolve(state.base.settings), state.proposer
        if not suggester.provider:
            own = {"provider": settings.provider, "model": suggester.model or settings.model}
            suggester = suggester.model_copy(update=own)
        judge = self._models.resolve_judge(state.judge, settings)
        await improvement_steps.pin(tx, state, settings, self._models.resolve(suggester), judge)

    async def _give_up(self, step: ImprovementStep, error: str) -> StepPlan:
        async with self._backend.transaction() as tx:
            await improvement_steps.give_up(tx, step.improvement_id, error)
            return await improvement_steps.plan(tx, step.improvement_id)
