"""A comparison runs rounds of child evaluations until the counts give a verdict."""

from temporalio import workflow
from temporalio.exceptions import is_cancelled_exception

from domain.verdicts.comparisons import (
    BEGIN_COMPARISON,
    CANCEL_COMPARISON,
    COMPARE_VERSIONS,
    PLAN_ROUND,
    CompareVersionsInput,
    Comparison,
    Round,
    RoundPlan,
)
from workflows.common import label, run_children, step


@workflow.defn(name=COMPARE_VERSIONS)
class CompareVersions:
    @workflow.run
    async def run(self, request: CompareVersionsInput) -> Comparison:
        plan = await step(BEGIN_COMPARISON, request, RoundPlan, "Pin both sides")
        label(plan.agent_id, plan.agent_version)
        number = 0
        try:
            while not plan.ended:
                doing = (
                    f"Resampling the flipped cases, round {number}." if number else "Evaluating both sides."
                )
                workflow.set_current_details(doing)
                await run_children(plan.evaluations)
                number += 1
                round_ = Round(comparison_id=plan.comparison_id, number=number)
                plan = await step(PLAN_ROUND, round_, RoundPlan, "Weigh the evidence")
        except BaseException as error:
            if is_cancelled_exception(error):
                await step(CANCEL_COMPARISON, plan.comparison_id, str, "Record the cancellation")
            raise
        found = ", ".join(f"{count} {finding}" for finding, count in plan.ended.counts.items())
        workflow.set_current_details(f"Verdict on {plan.ended.cases} cases: {plan.ended.verdict} ({found}).")
        return plan.ended
