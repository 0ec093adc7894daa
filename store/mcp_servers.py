from sqlalchemy import select

from domain.mcp_servers import McpConnection, McpServer
from store.base import Tx, json_column, text_column
from store.catalog import Shelf

shelf = Shelf(
    "mcp_servers",
    McpServer,
    "name",
    text_column("description"),
    json_column("needs"),
    text_column("transport"),
    json_column("connection"),
)


async def connection(tx: Tx, name: str) -> McpConnection:
    return McpConnection.model_validate(
        await tx.scalar(select(shelf.table.c.connection).where(shelf.key == name))
    )
