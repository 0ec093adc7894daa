"""An MCP server on the official SDK: over stdio, or over HTTP on a listening socket that it inherits."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("tally", log_level="CRITICAL")
total = 0


@server.tool()
def add(amount: int) -> int:
    """Add to the tally and return it."""
    global total
    total += amount
    return total


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.tool()
def process_id() -> int:
    return os.getpid()


@server.tool()
def crash() -> None:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
