"""A comparison runs rounds of child evaluations until the counts give a verdict."""

from temporalio import workflow

from domain.verdicts.comparisons import (
    BEGIN_COMPARISON,
    CANCEL_COMPARISON,
    COMPARE_VERSIONS,
    PLAN_ROUND,
    CompareVersionsInput,
    Comparison,
    Round,
)
from workflows.common import execute, label, recording_cancellation, run_children


@workflow.defn(name=COMPARE_VERSIONS)
class CompareVersions:
    @workflow.run
    async def run(self, request: CompareVersionsInput) -> Comparison:
        plan = await execute(BEGIN_COMPARISON, request, "Pin both sides")
        label(plan.agent_id, plan.agent_version)
        number = 0
        async with recording_cancellation(CANCEL_COMPARISON, plan.comparison_id):
            while not plan.ended:
                doing = f"Resampling, round {number}." if number else "Evaluating both sides."
                workflow.set_current_details(doing)
                await run_children(plan.evaluations)
                number += 1
                round_ = Round(comparison_id=plan.comparison_id, number=number)
                plan = await execute(PLAN_ROUND, round_, "Weigh the evidence")
        found = ", ".join(f"{count} {finding}" for finding, count in plan.ended.counts.items())
        workflow.set_current_details(f"Verdict on {plan.ended.cases} cases: {plan.ended.verdict} ({found}).")
        return plan.ended
