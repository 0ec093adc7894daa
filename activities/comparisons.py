from contextlib import suppress

from temporalio import activity

from activities.llm.client import Models
from activities.llm.faults import ProviderRefused
from activities.origin import require_own, this_workflow
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.verdicts.comparisons import (
    BEGIN_COMPARISON,
    CANCEL_COMPARISON,
    PLAN_ROUND,
    SIDES,
    CompareVersionsInput,
    Comparison,
    Round,
    RoundPlan,
)
from services.access import users
from services.runtime import outbox
from services.runtime.backend import Backend, Tx
from services.verdicts import comparisons, resampling


class ComparisonActivities:
    def __init__(self, backend: Backend, models: Models) -> None:
        self._backend, self._models = backend, models

    @activity.defn(name=BEGIN_COMPARISON)
    async def begin(self, request: CompareVersionsInput) -> RoundPlan:
        async with self._backend.transaction() as tx:
            if request.comparison_id:
                comparison = await comparisons.load(tx, request.comparison_id, lock=True)
            else:
                actor = await users.actor_named(tx, request.actor)
                comparison = await comparisons.start(tx, actor, request.agent_id, request, this_workflow())
            require_own(comparison)
            try:
                if comparison.status == "running":
                    await self._pin(tx, comparison)
            except ProviderRefused as error:
                await comparisons.abandon(tx, comparison.id, "failed", str(error))
            return await resampling.plan(tx, Round(comparison_id=comparison.id, number=0))

    @activity.defn(name=PLAN_ROUND)
    async def plan_round(self, round_: Round) -> RoundPlan:
        async with self._backend.transaction() as tx:
            return await resampling.plan(tx, round_)

    @activity.defn(name=CANCEL_COMPARISON)
    async def cancel(self, comparison_id: str) -> str:
        async with self._backend.transaction() as tx:
            comparison = await comparisons.abandon(
                tx, comparison_id, "cancelled", "Its workflow was cancelled."
            )
            await outbox.close(tx, comparison_id)
        return comparison.status

    async def _pin(self, tx: Tx, comparison: Comparison) -> None:
        sides = {side: self._resolve(await resampling.variant_of(tx, comparison.id, side)) for side in SIDES}
        # One judge for both sides, even where it would follow the judged model.
        judge = self._models.resolve_judge(comparison.judge, sides["base"].variant.settings)
        await resampling.pin(tx, comparison, sides, judge)

    def _resolve(self, variant: Variant) -> resampling.Resolved:
        settings, default_model = self._models.resolve(variant.settings), None
        with suppress(ProviderRefused):
            default_model = self._models.resolve(ModelSettings(provider=settings.provider)).model
        return resampling.Resolved(variant.model_copy(update=settings.model_dump()), default_model)
