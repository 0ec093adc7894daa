"""A comparison of models runs one child evaluation for each, and then ranks them."""

from temporalio import workflow

from domain.evaluations.model_comparisons import (
    BEGIN_MODEL_COMPARISON,
    CANCEL_MODEL_COMPARISON,
    COMPARE_MODELS,
    FINISH_MODEL_COMPARISON,
    CompareModelsInput,
    ModelComparison,
)
from workflows.common import execute, label, recording_cancellation, run_children


@workflow.defn(name=COMPARE_MODELS)
class CompareModels:
    @workflow.run
    async def run(self, request: CompareModelsInput) -> ModelComparison:
        plan = await execute(BEGIN_MODEL_COMPARISON, request, "Pin the models and the judge")
        label(plan.agent_id, plan.agent_version)
        async with recording_cancellation(CANCEL_MODEL_COMPARISON, plan.model_comparison_id):
            for evaluations in plan.rounds:
                await run_children(evaluations)
            ended = await execute(FINISH_MODEL_COMPARISON, plan.model_comparison_id, "Rank the models")
        workflow.set_current_details(f"Ended as {ended.status}.")
        return ended
