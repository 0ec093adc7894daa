"""Coverage runs rounds of child evaluations, each without one rule, until every rule is settled."""

from temporalio import workflow

from domain.verdicts.coverage import (
    BEGIN_COVERAGE,
    CANCEL_COVERAGE,
    MEASURE_COVERAGE,
    PLAN_COVERAGE_ROUND,
    Coverage,
    CoverageRound,
    MeasureCoverageInput,
)
from workflows.common import execute, label, recording_cancellation, run_children


@workflow.defn(name=MEASURE_COVERAGE)
class MeasureCoverage:
    @workflow.run
    async def run(self, request: MeasureCoverageInput) -> Coverage:
        plan = await execute(BEGIN_COVERAGE, request, "Pin the agent and its suite")
        label(plan.agent_id, plan.agent_version)
        number = 1
        async with recording_cancellation(CANCEL_COVERAGE, plan.coverage_id):
            while not plan.ended:
                workflow.set_current_details(f"Round {number}. Rules left: {plan.rules_left}.")
                await run_children(plan.evaluations)
                number += 1
                round_ = CoverageRound(coverage_id=plan.coverage_id, number=number)
                plan = await execute(PLAN_COVERAGE_ROUND, round_, "Weigh the evidence")
        found = ", ".join(f"{count} {status}" for status, count in plan.ended.counts.items() if count)
        workflow.set_current_details(f"Ended as {plan.ended.status}: {found}.")
        return plan.ended
