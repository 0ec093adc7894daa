"""What a run's activities write. Each entry has its position, so writing it again changes nothing."""

from collections.abc import Sequence

from domain.base import replace
from domain.evaluations.providers import Reply, ToolCall
from domain.jobs import Origin, WaitingOn
from domain.runs.runs import CALLS_IN_A_TURN, CallSlot, RunState
from domain.runs.tools import Tool, ToolResult
from domain.runs.transcripts import NewEntry
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import Tx
from store.runs import runs as run_store
from store.runs import transcripts

read = transcripts.read


async def record_preparation(tx: Tx, run_id: str, mcp_tools: Sequence[Tool], notices: Sequence[str]) -> None:
    run = await runs.load(tx, run_id, lock=True)
    if run.mcp_tools is not None or not await run_store.change(tx, run_id, mcp_tools=mcp_tools):
        return
    if notices:
        entries = [NewEntry(role="notice", content=notice) for notice in notices]
        await transcripts.add(tx, run_id, await transcripts.length(tx, run_id), entries)
    if run.parent_id or run.setting.trial:
        # Only now: the reconciler would have started a job's missing workflow, and not as a child.
        await outbox.start(tx, runs.job_for(run), Origin(workflow_id=run.workflow_id))


async def record_reply(
    tx: Tx, run: RunState, position: int, reply: Reply, notices: Sequence[NewEntry]
) -> list[ToolCall]:
    """Returns the calls to make. A reply without any ends the run, and only such a one has notices."""
    if len(reply.tool_calls) > CALLS_IN_A_TURN:
        reply = replace(reply, tool_calls=reply.tool_calls[:CALLS_IN_A_TURN])
    entry = NewEntry(role="assistant", content=reply.text, tool_calls=reply.tool_calls)
    if not await transcripts.add(tx, run.id, position, [*notices, entry]):
        return (await transcripts.at(tx, run.id, position))[0].tool_calls
    await run_store.change(tx, run.id, turns=run.turns + 1, usage=run.usage + reply.usage, waiting_on=None)
    if not reply.tool_calls and reply.finish_reason == "length":
        await runs.end(tx, run.id, "failed", answer=reply.text, error="The token limit cut the answer off.")
    elif not reply.tool_calls:
        await runs.end(tx, run.id, "completed", answer=reply.text)
    return reply.tool_calls


async def note_waiting(tx: Tx, run_id: str, waiting_on: WaitingOn) -> None:
    await run_store.change(tx, run_id, waiting_on=waiting_on)


async def unanswered(tx: Tx, call: CallSlot) -> ToolCall | None:
    turn, *result = await transcripts.at(tx, call.run_id, call.position, call.result_position)
    return None if result else turn.tool_calls[call.index]


async def claim_dispatch(tx: Tx, call: CallSlot) -> bool:
    """Commit this before a side effect. False if it may already have happened."""
    return await run_store.mark_dispatched(tx, call.run_id, call.result_position)


async def record_result(
    tx: Tx, call: CallSlot, asked: ToolCall, result: ToolResult, child_id: str | None = None
) -> None:
    entry = NewEntry(
        role="tool", tool_call_id=asked.id, tool=asked.name, child_id=child_id, **dict(result.bounded())
    )
    await transcripts.add(tx, call.run_id, call.result_position, [entry])
