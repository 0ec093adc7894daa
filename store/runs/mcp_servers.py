from sqlalchemy import select

from domain.runs.mcp_servers import McpConnection, McpServer
from store.base import Tx, from_stored, json_column, text_column
from store.runs.resources import ResourceTable

table = ResourceTable(
    "mcp_servers",
    McpServer,
    "name",
    text_column("description"),
    json_column("needs"),
    text_column("transport"),
    json_column("connection"),
)


async def connection(tx: Tx, name: str) -> McpConnection:
    return from_stored(
        McpConnection, await tx.scalar(select(table.columns.connection).where(table.key == name))
    )
