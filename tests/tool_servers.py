"""Servers on loopback for agents' tools to talk to."""

import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from types import SimpleNamespace

from aiohttp import web

MCP_COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@contextmanager
def mcp_over_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*MCP_COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    try:
        yield url
    finally:
        process.kill()
        process.wait()


@asynccontextmanager
async def website():
    """Answers any path, redirects to `?to=`, and keeps the paths that were asked for in `visits`."""
    visits = []

    async def answer(request):
        visits.append(request.path)
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        text = f"page {request.path} {await request.text()}"
        return web.Response(text=text * int(request.query.get("times", 1)))

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    try:
        yield SimpleNamespace(
            port=port, place=f"127.0.0.1:{port}", url=f"http://127.0.0.1:{port}", visits=visits
        )
    finally:
        await runner.cleanup()
