from contextlib import suppress

from activities.base import Activities, implements, own_job
from activities.llm.faults import ProviderRefused
from domain.agents.definitions import ModelSettings
from domain.evaluations.model_comparisons import (
    BEGIN_MODEL_COMPARISON,
    CANCEL_MODEL_COMPARISON,
    FINISH_MODEL_COMPARISON,
    CompareModelsInput,
    ModelComparison,
    ModelsPlan,
)
from services.evaluations import model_comparisons
from services.runtime.backend import Tx


class ModelComparisonActivities(Activities):
    lifecycle = model_comparisons.lifecycle

    @implements(BEGIN_MODEL_COMPARISON)
    async def begin(self, request: CompareModelsInput) -> ModelsPlan:
        async with self._backend.transaction() as tx:
            comparison = await own_job(
                tx, model_comparisons.lifecycle, model_comparisons.start, request, request.model_comparison_id
            )
            try:
                if comparison.status == "running":
                    await model_comparisons.pin_judge(tx, comparison, await self._judge(tx, comparison))
            except ProviderRefused as error:
                await model_comparisons.end(tx, comparison.id, "failed", error.message)
            return await model_comparisons.plan(tx, comparison)

    @implements(FINISH_MODEL_COMPARISON)
    async def finish(self, comparison_id: str) -> ModelComparison:
        async with self._backend.transaction() as tx:
            return await model_comparisons.lifecycle.end_with_workflow(tx, comparison_id, "completed", None)

    @implements(CANCEL_MODEL_COMPARISON)
    async def cancel(self, comparison_id: str) -> str:
        return await self._record_cancellation(model_comparisons.lifecycle, comparison_id)

    async def _judge(self, tx: Tx, comparison: ModelComparison) -> ModelSettings:
        """One for all models, even where an evaluation's would be the model that it judges."""
        *preferred, last = await model_comparisons.possible_judges(tx, comparison)
        for judged in preferred:
            with suppress(ProviderRefused):
                return self._models.resolve_judge(comparison.judge, judged)
        return self._models.resolve_judge(comparison.judge, last)
