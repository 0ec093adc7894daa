"""An improvement goes from stage to stage, with evaluations and a comparison as its children."""

from temporalio import workflow

from domain.proposals.improvements import (
    ADVANCE_IMPROVEMENT,
    ASK_PROPOSER,
    BEGIN_IMPROVEMENT,
    CANCEL_IMPROVEMENT,
    IMPROVE_AGENT,
    STAGES,
    ImproveAgentInput,
    Improvement,
    ImprovementStep,
)
from workflows.common import execute, label, recording_cancellation, run_children


@workflow.defn(name=IMPROVE_AGENT)
class ImproveAgent:
    @workflow.run
    async def run(self, request: ImproveAgentInput) -> Improvement:
        plan = await execute(BEGIN_IMPROVEMENT, request, "Pin the agent and its suite")
        label(plan.agent_id, plan.agent_version)
        number = 0
        async with recording_cancellation(CANCEL_IMPROVEMENT, plan.improvement_id):
            while not plan.ended:
                workflow.set_current_details(STAGES[plan.stage])
                number += 1
                next_step = ImprovementStep(improvement_id=plan.improvement_id, number=number)
                if plan.stage == "proposing":
                    plan = await execute(ASK_PROPOSER, next_step, "Ask the proposer")
                else:
                    await run_children(plan.children)
                    plan = await execute(ADVANCE_IMPROVEMENT, next_step, "Weigh the results")
        workflow.set_current_details(f"Ended as {plan.ended.outcome or plan.ended.status}.")
        return plan.ended
