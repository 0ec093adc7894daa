from domain.access.actors import Actor
from domain.runs.mcp_servers import McpConnection, McpServer, NewMcpServer
from services.runs.resources import Resources
from services.runtime.backend import Tx
from store.runs import mcp_servers

resources = Resources(mcp_servers.table, "mcp_server", "admin", "There is no MCP server “{name}”.")


async def register(tx: Tx, actor: Actor, new: NewMcpServer) -> McpServer:
    connection = new.model_dump(include=set(McpConnection.model_fields))
    return await resources.add(
        tx, actor, new, connection=connection, transport="http" if new.url else "stdio"
    )


async def with_connection(tx: Tx, actor: Actor, name: str) -> tuple[McpServer, McpConnection]:
    """For workers alone: the connection may hold keys."""
    return await resources.get(tx, actor, name), await mcp_servers.connection(tx, name)
