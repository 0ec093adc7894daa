import asyncio
import time
from itertools import takewhile

from activities.base import Activities, implements, own_job, require_own
from activities.llm.client import Models
from activities.tools.dispatch import Dispatcher
from activities.tools.folders import Folders
from activities.tools.mcp_servers import McpSessions
from activities.turns import Turns
from domain.base import clip, new_id, replace, storable
from domain.errors import DatabaseUnavailable, Refusal
from domain.evaluations.replies import ToolCall
from domain.jobs import WORKFLOW_CANCELLED, WORKFLOW_LOST
from domain.messages import Message
from domain.runs.runs import (
    BEGIN_RUN,
    CALL_TOOL,
    CLEAN_UP_RUN,
    REPORT_CHILD,
    STOP_RUN,
    TAKE_TURN,
    CallOutcome,
    CallSlot,
    ChildRun,
    Run,
    RunAgentInput,
    RunEnding,
    RunPlan,
    RunState,
    ToolTask,
    Turn,
    TurnOutcome,
)
from domain.runs.tools import OUTPUT_CHARACTERS, Tool
from domain.runs.transcripts import Entry, resume_point
from services.runs import resources, runs, tools, transcripts
from services.runtime.backend import Backend

_WORKER = new_id()
_QUICK_TURNS_SECONDS = 3


def own_queue(backend: Backend) -> str:
    """A task queue that only this process polls, for the runs whose MCP sessions it holds."""
    return f"{backend.settings.task_queue}-sessions-{_WORKER}"


class RunActivities(Activities):
    lifecycle = runs.lifecycle

    def __init__(self, backend: Backend, models: Models) -> None:
        super().__init__(backend, models)
        self._folders, self._sessions = Folders(backend), McpSessions()
        self._turns = Turns(backend, models)
        self._dispatcher = Dispatcher(backend, self._folders, self._sessions)

    @implements(BEGIN_RUN)
    async def begin(self, request: RunAgentInput) -> RunPlan:
        async with self._backend.transaction() as tx:
            run = await own_job(tx, runs.lifecycle, runs.start, request, request.run_id)
        if run.mcp_tools is None:
            await self._prepare(run)
        queue = request.session_queue or own_queue(self._backend)
        plan = _plan(*await self._read(run.id))
        return replace(plan, session_queue=queue if run.variant.mcp_servers else None)

    @implements(TAKE_TURN)
    async def take_turn(self, turn: Turn) -> TurnOutcome:
        """An activity costs more than a quick turn, so a trial's goes on through those for a while."""
        position, deadline = turn.position, time.monotonic() + _QUICK_TURNS_SECONDS
        run, entries = await self._read(turn.run_id)
        if run.mcp_tools is None and run.status == "running":
            await self._prepare(run)
        while run.status == "running":
            calls = await self._turns.take(run, entries, position)
            quick = list(takewhile(run.is_quick, calls))
            for index, asked in enumerate(quick):
                slot = CallSlot(run_id=run.id, position=position, index=index)
                if slot.result_position >= len(entries):
                    await self._call(run, slot, asked)
            if calls != quick and position == turn.position:
                # History must hold no text of the model's, and a made-up name is such text.
                known = run.tools | run.mocked_tools
                names = [call.name if call.name in known else "an unknown tool" for call in calls]
                return TurnOutcome(calls=names, answered=len(quick))
            run, entries = await self._read(run.id)
            plan = _plan(run, entries)
            must_return = calls != quick or plan.turns >= plan.max_turns or time.monotonic() > deadline
            if must_return and run.status == "running":
                return TurnOutcome(plan=plan)
            position = plan.position
        # Such a run has no sessions to close, and its folder goes when it is graded.
        is_done = run.setting.evaluation_id and run.status == "completed"
        return TurnOutcome(ended=_as_result(run) if is_done else None)

    @implements(CALL_TOOL)
    async def call_tool(self, call: ToolTask) -> CallOutcome:
        queue = own_queue(self._backend)
        if call.session_queue not in (None, queue):
            # The run is moving here. A session from an earlier stay has missed the calls in between.
            await self._sessions.close(call.run_id)
        async with self._backend.reading() as tx:
            run = await runs.load(tx, call.run_id)
            asked = await transcripts.unanswered(tx, call)
        if asked and run.status == "running" and (child := await self._call(run, call, asked)):
            return CallOutcome(child=child)
        return CallOutcome(session_queue=call.session_queue and queue)

    @implements(REPORT_CHILD)
    async def report_child(self, call: CallSlot) -> bool:
        """Returns whether the child completed."""
        async with self._backend.transaction() as tx:
            result = await tools.child_result(tx, call)
            if asked := await transcripts.unanswered(tx, call):
                await transcripts.record_result(tx, call, asked, result, call.child_id)
        return result.status == "ok"

    @implements(STOP_RUN)
    async def stop(self, how: RunEnding) -> Run:
        async with self._backend.transaction() as tx:
            run = require_own(await runs.load(tx, how.run_id, lock=True))
            out_of_turns = Message(
                "It had no answer after {turns} turns.", "turn_limit", turns=run.variant.max_turns
            )
            error = {"cancelled": WORKFLOW_CANCELLED, "turn_limit": out_of_turns}.get(how.ending, how.error)
            await runs.lifecycle.end_as(tx, run, replace(run, status=how.ending, error=error))
        return await self.clean_up(run.id)

    @implements(CLEAN_UP_RUN)
    async def clean_up(self, run_id: str) -> Run:
        async with self._backend.transaction() as tx:
            run = await runs.lifecycle.end_with_workflow(tx, run_id, "failed", WORKFLOW_LOST)
        await asyncio.gather(self._sessions.close(run.id), self._folders.sweep())
        return _as_result(run)

    async def _call(self, run: RunState, call: CallSlot, asked: ToolCall) -> ChildRun | None:
        outcome = await self._dispatcher.call(run, call, asked)
        if isinstance(outcome, ChildRun):
            return outcome
        async with self._backend.transaction() as tx:
            await transcripts.record_result(tx, call, asked, outcome)
        return None

    async def _read(self, run_id: str) -> tuple[RunState, list[Entry]]:
        async with self._backend.reading() as tx:
            return require_own(await runs.load(tx, run_id)), await transcripts.read(tx, run_id)

    async def _prepare(self, run: RunState) -> None:
        if run.setting.scratch_id == run.id:
            async with self._backend.reading() as tx:
                files = await runs.starting_files(tx, run.id) if run.setting.trial else {}
            await asyncio.to_thread(self._folders.make_scratch, run.id, files)
        found = await asyncio.gather(*(self._tools_of(run, name) for name in run.variant.mcp_servers))
        async with self._backend.transaction() as tx:
            listed = [tool for each in found if isinstance(each, list) for tool in each]
            await transcripts.record_preparation(
                tx, run.id, listed, [each for each in found if isinstance(each, str)]
            )

    async def _tools_of(self, run: RunState, name: str) -> list[Tool] | str:
        """An MCP server's tools, or why the run has to do without them."""
        try:
            async with self._backend.reading() as tx:
                server, connection = await resources.with_connection(tx, run.actor, name)
                if lack := (await tools.grant(tx, run)).lack(f"MCP server {name}", server.needs):
                    raise lack
            return await self._sessions.list_tools(run.id, server, connection)
        except DatabaseUnavailable:
            raise
        except Refusal as refusal:
            return storable(clip(str(refusal), 500))


def _plan(run: RunState, entries: list[Entry]) -> RunPlan:
    position, turns = resume_point(entries, sum(each.role == "assistant" for each in run.steps(entries)))
    return RunPlan(
        run_id=run.id,
        agent_id=run.agent_id,
        agent_version=run.agent_version,
        position=position,
        turns=turns,
        max_turns=run.last_turn(entries),
    )


def _as_result(run: RunState) -> Run:
    return replace(Run(**dict(run)), answer=run.answer and clip(run.answer, OUTPUT_CHARACTERS))
