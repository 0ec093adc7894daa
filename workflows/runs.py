"""The tool loop. History holds only positions in the transcript, which is in PostgreSQL."""

import asyncio
from contextlib import suppress
from itertools import groupby

from temporalio import workflow
from temporalio.exceptions import (
    ActivityError,
    ChildWorkflowError,
    WorkflowAlreadyStartedError,
    is_cancelled_exception,
)

from domain.runs.runs import (
    BEGIN_RUN,
    CALL_TOOL,
    DELEGATIONS_AT_ONCE,
    FINISH_RUN,
    REPORT_CHILD,
    RUN_AGENT,
    TAKE_TURN,
    CallOutcome,
    CallSlot,
    Run,
    RunAgentInput,
    RunEnding,
    RunPlan,
    Turn,
)
from workflows.common import label, step


@workflow.defn(name=RUN_AGENT)
class RunAgent:
    def __init__(self) -> None:
        self._children = asyncio.Semaphore(DELEGATIONS_AT_ONCE)

    @workflow.run
    async def run(self, request: RunAgentInput) -> Run:
        run_id = request.run_id
        try:
            begun = await step(BEGIN_RUN, request, RunPlan, "Prepare the run")
            run_id = begun.run_id
            label(begun.agent_id, begun.agent_version)
            await self._take_turns(begun)
        except (asyncio.CancelledError, ActivityError) as error:
            if run_id and is_cancelled_exception(error):
                await _finish(
                    RunEnding(run_id=run_id, ending="cancelled", error="Its workflow was cancelled.")
                )
            elif run_id:
                cause = getattr(error.__cause__, "message", "An activity failed.")
                await _finish(RunEnding(run_id=run_id, ending="failed", error=cause))
            raise
        error_text = f"It had no answer after {begun.max_turns} turns."
        return await _finish(RunEnding(run_id=run_id, ending="turn_limit", error=error_text))

    async def _take_turns(self, begun: RunPlan) -> None:
        position = begun.position
        for number in range(begun.turns + 1, begun.max_turns + 1):
            workflow.set_current_details(f"Turn {number} of at most {begun.max_turns}.")
            turn = Turn(run_id=begun.run_id, position=position)
            names = await step(TAKE_TURN, turn, list[str], f"Turn {number}: ask the model")
            if not names:
                return
            await self._call_tools(turn, names)
            position += 1 + len(names)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(RunAgentInput(agent_id=begun.agent_id, run_id=begun.run_id))

    async def _call_tools(self, turn: Turn, names: list[str]) -> None:
        """In the model's order, except that neighbouring delegations run side by side."""
        for name, indexes in groupby(range(len(names)), names.__getitem__):
            calls = [CallSlot(**dict(turn), index=index) for index in indexes]
            if name == "delegate":
                await asyncio.gather(*map(self._delegate, calls))
            else:
                for call in calls:
                    await step(CALL_TOOL, call, CallOutcome, f"Call {name}")

    async def _delegate(self, call: CallSlot) -> None:
        async with self._children:
            child = (await step(CALL_TOOL, call, CallOutcome, "Call delegate")).child
            if child is None:
                return
            # However the child ends, its record says so. A cancellation of this run is raised below.
            with suppress(ChildWorkflowError, WorkflowAlreadyStartedError):
                await workflow.execute_child_workflow(
                    RunAgent.run,
                    RunAgentInput(agent_id=child.agent_id, run_id=child.id),
                    id=child.workflow_id,
                    parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
                    static_summary=f"Run {child.agent_id}, delegated",
                )
            if workflow.cancellation_reason() is not None:
                raise asyncio.CancelledError
            await step(REPORT_CHILD, call, bool, f"Record the answer of {child.agent_id}")


async def _finish(finish: RunEnding) -> Run:
    run = await step(FINISH_RUN, finish, Run, "Finalise the record")
    workflow.set_current_details(f"Ended as {run.status} after {run.turns} turns.")
    return run
