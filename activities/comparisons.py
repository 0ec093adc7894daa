from activities.base import Activities, implements, own_job
from activities.llm.faults import ProviderRefused
from domain.base import replace
from domain.errors import Invalid
from domain.verdicts.comparisons import (
    BEGIN_COMPARISON,
    CANCEL_COMPARISON,
    PLAN_ROUND,
    CompareVersionsInput,
    Comparison,
    Round,
    RoundPlan,
)
from services.runtime.backend import Tx
from services.verdicts import comparisons, resampling


class ComparisonActivities(Activities):
    lifecycle = comparisons.lifecycle

    @implements(BEGIN_COMPARISON)
    async def begin(self, request: CompareVersionsInput) -> RoundPlan:
        async with self._backend.transaction() as tx:
            comparison = await own_job(
                tx, comparisons.lifecycle, comparisons.start, request, request.comparison_id
            )
            try:
                if comparison.status == "running":
                    await self._pin(tx, comparison)
            except (ProviderRefused, Invalid) as error:
                await comparisons.end(tx, comparison.id, "failed", error.message)
            return await resampling.plan(tx, Round(comparison_id=comparison.id, number=0))

    @implements(PLAN_ROUND)
    async def plan_round(self, round_: Round) -> RoundPlan:
        async with self._backend.transaction() as tx:
            return await resampling.plan(tx, round_)

    @implements(CANCEL_COMPARISON)
    async def cancel(self, comparison_id: str) -> str:
        return await self._record_cancellation(comparisons.lifecycle, comparison_id)

    async def _pin(self, tx: Tx, comparison: Comparison) -> None:
        asked = await resampling.pinned(tx, comparison.id)
        base, candidate = map(self._models.resolve, asked.variants.values())
        # One judge for both sides, even where it would follow the judged model.
        judge = self._models.resolve_judge(asked.judge, base)
        resolved = replace(asked, base_variant=base, candidate_variant=candidate, judge=judge)
        await resampling.pin(tx, comparison, resolved, self._models.defaults)
