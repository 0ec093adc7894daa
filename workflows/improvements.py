"""An improvement goes from stage to stage, with evaluations and a comparison as its children."""

from temporalio import workflow
from temporalio.exceptions import is_cancelled_exception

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
    StepPlan,
)
from workflows.common import label, run_children, step


@workflow.defn(name=IMPROVE_AGENT)
class ImproveAgent:
    @workflow.run
    async def run(self, request: ImproveAgentInput) -> Improvement:
        plan = await step(BEGIN_IMPROVEMENT, request, StepPlan, "Pin the agent and its suite")
        label(plan.agent_id, plan.agent_version)
        number = 0
        try:
            while not plan.ended:
                workflow.set_current_details(STAGES[plan.stage])
                number += 1
                next_step = ImprovementStep(improvement_id=plan.improvement_id, number=number)
                if plan.stage == "proposing":
                    plan = await step(ASK_PROPOSER, next_step, StepPlan, "Ask the proposer")
                else:
                    await run_children(plan.children)
                    plan = await step(ADVANCE_IMPROVEMENT, next_step, StepPlan, "Weigh the results")
        except BaseException as error:
            if is_cancelled_exception(error):
                await step(CANCEL_IMPROVEMENT, plan.improvement_id, str, "Record the cancellation")
            raise
        workflow.set_current_details(f"Ended as {plan.ended.outcome or plan.ended.status}.")
        return plan.ended
