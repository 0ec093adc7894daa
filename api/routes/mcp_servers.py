from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.paging import Listing
from domain.runs.mcp_servers import McpServer, NewMcpServer
from services.runs import mcp_servers

router = APIRouter(prefix="/mcp-servers", tags=["mcp-servers"])


class McpServerList(Listing):
    mcp_servers: list[McpServer]


@router.get("")
async def list_mcp_servers(caller: SignedIn, paging: PageQuery) -> McpServerList:
    page = await caller.read(mcp_servers.resources.page, paging)
    return McpServerList(mcp_servers=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_mcp_server(caller: SignedIn, new: NewMcpServer) -> McpServer:
    return await caller.write(mcp_servers.register, new)


@router.get("/{name}")
async def get_mcp_server(caller: SignedIn, name: str) -> McpServer:
    return await caller.read(mcp_servers.resources.get, name)


@router.delete("/{name}", status_code=204)
async def delete_mcp_server(caller: SignedIn, name: str) -> None:
    await caller.write(mcp_servers.resources.remove, name)
