from domain.access import Actor
from domain.mcp_servers import McpConnection, McpServer, NewMcpServer
from services.backend import Tx
from services.catalog import Catalog
from store import mcp_servers

catalog = Catalog(mcp_servers.shelf, "mcp_server", "admin", "There is no MCP server “{name}”.")


async def register(tx: Tx, actor: Actor, new: NewMcpServer) -> McpServer:
    connection = new.model_dump(include=set(McpConnection.model_fields))
    return await catalog.add(tx, actor, new, connection=connection, transport="http" if new.url else "stdio")


async def with_connection(tx: Tx, actor: Actor, name: str) -> tuple[McpServer, McpConnection]:
    """For workers alone: the connection may hold keys."""
    return await catalog.get(tx, actor, name), await mcp_servers.connection(tx, name)
