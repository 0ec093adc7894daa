"""The one way from a model's tool call to its effect."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from activities.tools import files
from activities.tools.folders import Folders
from activities.tools.mcp_servers import McpSessions
from activities.tools.network import configured_network
from domain.errors import DatabaseUnavailable, Forbidden, Refusal, invalid_fields
from domain.evaluations.conversations import mocked_result
from domain.evaluations.replies import ToolCall
from domain.runs.runs import CallSlot, ChildRun, RunState
from domain.runs.tools import (
    ARGUMENTS,
    REPEATABLE,
    AgentPropose,
    Delegate,
    FetchUrl,
    Grant,
    McpArguments,
    RunCommand,
    Tool,
    ToolResult,
    parse_arguments,
)
from domain.suites.calls import Mocks
from domain.suites.trajectories import actions
from services.runs import resources, tools, transcripts
from services.runtime.backend import Backend

_FILE_TOOLS: dict[str, Callable[[Path, Any], str]] = {
    "read_file": files.read_file,
    "list_files": files.list_files,
    "write_file": files.write_file,
    "edit_file": files.edit_file,
}
_UNKNOWN = ToolResult(
    status="unknown",
    content="The call was interrupted and its outcome is unknown. Check what happened before you repeat it.",
)


class Dispatcher:
    def __init__(self, backend: Backend, folders: Folders, sessions: McpSessions) -> None:
        self._backend, self._folders, self._sessions = backend, folders, sessions
        self._network = configured_network(backend)

    async def call(self, run: RunState, call: CallSlot, asked: ToolCall) -> ToolResult | ChildRun:
        """Whatever is wrong with the call, or goes wrong in it, is a result for the model to read."""
        if asked.name in run.mocked_tools:
            return await self._mock(run, call, asked)
        if run.dispatched >= call.result_position:
            return _UNKNOWN
        try:
            async with self._backend.reading() as tx:
                tool, grant = await tools.authorise(tx, run, asked.name)
            arguments = parse_arguments(ARGUMENTS.get(tool.name, McpArguments), asked.arguments)
            if tool.name not in REPEATABLE:
                async with self._backend.transaction() as tx:
                    if not await transcripts.claim_dispatch(tx, call):
                        return _UNKNOWN
            return await self._perform(run, call, tool, grant, arguments)
        except ValidationError as error:
            return ToolResult(status="error", content=str(invalid_fields(error.errors())))
        except DatabaseUnavailable:
            raise
        except Refusal as refusal:
            return ToolResult(
                status="denied" if isinstance(refusal, Forbidden) else "error", content=str(refusal)
            )

    async def _mock(self, run: RunState, call: CallSlot, asked: ToolCall) -> ToolResult:
        async with self._backend.reading() as tx:
            done = actions(run.steps(await transcripts.read(tx, run.id)))
        earlier = [each.as_call() for each in done if each.result.position < call.result_position]
        result = mocked_result(asked, Mocks(run.setting.staging.mocks, earlier))
        return ToolResult(**result.model_dump(include={"status", "content"}))

    async def _perform(
        self, run: RunState, call: CallSlot, tool: Tool, grant: Grant, arguments: object
    ) -> ToolResult | ChildRun:
        match arguments:
            case RunCommand():
                allowed = grant.capabilities
                network = self._network if allowed.network else None
                sandbox = await self._folders.sandbox(
                    run, readable=allowed.read_files, writable=allowed.modify_files, network=network
                )
                return await sandbox.run(arguments)
            case FetchUrl():
                return await self._network.fetch_url(arguments)
            case Delegate():
                async with self._backend.transaction() as tx:
                    return ChildRun(**dict(await tools.delegate(tx, call, arguments, grant)))
            case AgentPropose():
                async with self._backend.transaction() as tx:
                    return await tools.propose(tx, run, call, arguments)
            case McpArguments():
                async with self._backend.reading() as tx:
                    server, connection = await resources.with_connection(tx, run.actor, str(tool.server))
                # It may have been registered again since the run began, with greater needs.
                if denial := grant.lack(tool.name, server.needs):
                    raise denial
                return await self._sessions.call(run.id, tool, connection, arguments.root)
        async with self._backend.reading() as tx:
            folder = await self._folders.of(tx, run)
        if "modify_files" in tool.needs and (excess := await self._folders.quota(run, folder).excess()):
            return ToolResult(status="error", content=f"Nothing was written, as {excess}.")
        return ToolResult(content=await asyncio.to_thread(_FILE_TOOLS[tool.name], folder, arguments))
