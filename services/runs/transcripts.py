"""What a run's activities write. Each entry has its position, so writing it again changes nothing."""

from collections.abc import Sequence

from domain.base import replace
from domain.evaluations.replies import CUT_OFF, Reply, ToolCall
from domain.evaluations.usage import Usage
from domain.jobs import Origin
from domain.messages import Message
from domain.runs.runs import CALLS_IN_A_TURN, CallSlot, RunState
from domain.runs.tools import Tool, ToolResult
from domain.runs.transcripts import NewEntry
from services.runs import runs
from services.runtime.backend import Tx
from store.runs import runs as run_store
from store.runs import transcripts

read = transcripts.read


async def record_preparation(tx: Tx, run_id: str, mcp_tools: Sequence[Tool], notices: Sequence[str]) -> None:
    run = await runs.load(tx, run_id, lock=True)
    if run.mcp_tools is not None or run.status != "running":
        return
    await run_store.table.save(tx, run, replace(run, mcp_tools=list(mcp_tools)))
    if notices:
        entries = [NewEntry(role="notice", content=notice) for notice in notices]
        await transcripts.add(tx, run_id, await transcripts.length(tx, run_id), entries)
    if run.parent_id or run.setting.trial:
        # Enqueued only now that it runs: earlier, the reconciler could start it without its parent.
        await runs.lifecycle.enqueue(tx, run, Origin(workflow_id=run.workflow_id))


async def record_reply(
    tx: Tx, run: RunState, position: int, reply: Reply, notices: Sequence[NewEntry], *, awaits_user: bool
) -> NewEntry | None:
    """Returns the entry, unless the run has ended. Only a reply that ends it may have notices."""
    calls, is_cut_off = reply.tool_calls[:CALLS_IN_A_TURN], reply.finish_reason == "length"
    entry = NewEntry(role="assistant", content=reply.text, tool_calls=calls, echo=reply.echo)
    if not await transcripts.add(tx, run.id, position, [*notices, entry]):
        is_running = await run_store.table.lock(tx, run.id)
        return (await transcripts.at(tx, run.id, position))[0] if is_running else None
    if not await run_store.count_turn(tx, run, reply.usage, reply.latency_ms):
        return None
    if run.setting.trial and calls != reply.tool_calls:
        # Its checks would not see the calls that were dropped.
        error = Message(
            "The model asked for {count} tool calls in one reply. A trajectory case allows {limit}.",
            "too_many_calls",
            count=len(reply.tool_calls),
            limit=CALLS_IN_A_TURN,
        )
        await runs.lifecycle.end_as(tx, run, replace(run, status="failed", error=error))
        return None
    if calls or (awaits_user and reply.text.strip() and not is_cut_off):
        return entry
    ended = replace(run, status="completed", answer=reply.text)
    if is_cut_off:
        ended = replace(ended, status="failed", error=CUT_OFF)
    await runs.lifecycle.end_as(tx, run, ended)
    return None


async def record_user(
    tx: Tx, run: RunState, position: int, answer: str, message: str | None, used: Usage
) -> None:
    """What a case's user says to the answer. With no message the run ends."""
    if not await run_store.table.lock(tx, run.id):
        return
    if used.calls:
        await run_store.table.save(tx, run, replace(run, user_usage=run.user_usage + used))
    if message is not None:
        await transcripts.add(tx, run.id, position, [NewEntry(role="user", content=message)])
    elif not await transcripts.at(tx, run.id, position):
        await runs.lifecycle.end_as(tx, run, replace(run, status="completed", answer=answer))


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
