import psutil
import pytest

from activities.tools.mcp_servers import McpSessions
from domain.errors import Unavailable
from domain.runs.mcp_servers import McpConnection, McpServer
from tests.tool_servers import MCP_COMMAND, mcp_over_http

SERVER = McpServer.model_construct(name="tally", needs=[])


@pytest.fixture
async def sessions():
    sessions = McpSessions()
    yield sessions
    await sessions.close()


async def caller(sessions, connection, run_id="run"):
    tools = {tool.name: tool for tool in await sessions.list_tools(run_id, SERVER, connection)}
    return lambda tool, **arguments: sessions.call(run_id, tools[f"tally__{tool}"], connection, arguments)


async def test_a_stdio_server_lasts_for_its_run_and_is_restarted_after_a_crash(sessions, monkeypatch):
    monkeypatch.setenv("WORKER_KEY", "private")
    call = await caller(sessions, McpConnection(command=MCP_COMMAND, env={"GIVEN": "yes"}))
    assert [(await call("add", amount=2)).content for _ in range(2)] == ["2", "4"]
    assert (await call("add", amount="many")).status == "error"
    assert [(await call("variable", name=name)).content for name in ("GIVEN", "WORKER_KEY")] == [
        "yes",
        "unset",
    ]
    with pytest.raises(Unavailable, match="MCP server tally failed"):
        await call("crash")
    pid = int((await call("process_id")).content)
    await sessions.close("another run")
    assert psutil.pid_exists(pid)
    await sessions.close("run")
    assert not psutil.pid_exists(pid)


async def test_an_http_server_gets_its_headers_and_its_loss_shows_no_key(sessions):
    with mcp_over_http() as url:
        call = await caller(sessions, McpConnection(url=f"{url}?key=private", headers={"X-Key": "given"}))
        assert (await call("header", name="X-Key")).content == "given"
    for _ in range(2):
        with pytest.raises(Unavailable, match="MCP server tally failed") as failure:
            await call("add", amount=1)
        assert "private" not in str(failure.value)


async def test_a_server_that_cannot_start_is_an_error(sessions, tmp_path):
    with pytest.raises(Unavailable, match="FileNotFoundError"):
        await caller(sessions, McpConnection(command=[str(tmp_path / "absent")]))
