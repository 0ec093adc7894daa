"""What runs draw on: skills, notes, MCP servers and workspaces."""

from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.paging import Listing
from domain.runs.mcp_servers import McpServer, NewMcpServer
from domain.runs.resources import NewNote, NewWorkspace, Note, NoteEdit, Workspace
from domain.runs.skills import NewSkill, Skill, SkillEdit
from services.runs import resources, workspaces

_skills = APIRouter(prefix="/skills", tags=["skills"])
_notes = APIRouter(prefix="/knowledge", tags=["knowledge"])
_servers = APIRouter(prefix="/mcp-servers", tags=["mcp-servers"])
_workspaces = APIRouter(prefix="/workspaces", tags=["workspaces"])
ROUTERS = [_skills, _notes, _servers, _workspaces]


class SkillList(Listing):
    skills: list[Skill]


@_skills.get("")
async def list_skills(caller: SignedIn, paging: PageQuery) -> SkillList:
    page = await caller.read(resources.skills.page, paging)
    return SkillList(skills=page.items, next_cursor=page.next_cursor)


@_skills.post("", status_code=201)
async def create_skill(caller: SignedIn, new: NewSkill) -> Skill:
    return await caller.write(resources.skills.add, new)


@_skills.get("/{name}")
async def get_skill(caller: SignedIn, name: str) -> Skill:
    return await caller.read(resources.skills.get, name)


@_skills.put("/{name}")
async def edit_skill(caller: SignedIn, name: str, edit: SkillEdit) -> Skill:
    return await caller.write(resources.skills.edit, name, edit)


@_skills.delete("/{name}", status_code=204)
async def delete_skill(caller: SignedIn, name: str) -> None:
    await caller.write(resources.skills.remove, name)


class NoteList(Listing):
    notes: list[Note]


@_notes.get("")
async def list_notes(caller: SignedIn, paging: PageQuery) -> NoteList:
    page = await caller.read(resources.notes.page, paging)
    return NoteList(notes=page.items, next_cursor=page.next_cursor)


@_notes.post("", status_code=201)
async def create_note(caller: SignedIn, new: NewNote) -> Note:
    return await caller.write(resources.add_note, new)


@_notes.get("/{note_id}")
async def get_note(caller: SignedIn, note_id: str) -> Note:
    return await caller.read(resources.notes.get, note_id)


@_notes.put("/{note_id}")
async def edit_note(caller: SignedIn, note_id: str, edit: NoteEdit) -> Note:
    return await caller.write(resources.notes.edit, note_id, edit)


@_notes.delete("/{note_id}", status_code=204)
async def delete_note(caller: SignedIn, note_id: str) -> None:
    await caller.write(resources.notes.remove, note_id)


class McpServerList(Listing):
    mcp_servers: list[McpServer]


@_servers.get("")
async def list_mcp_servers(caller: SignedIn, paging: PageQuery) -> McpServerList:
    page = await caller.read(resources.mcp_servers.page, paging)
    return McpServerList(mcp_servers=page.items, next_cursor=page.next_cursor)


@_servers.post("", status_code=201)
async def create_mcp_server(caller: SignedIn, new: NewMcpServer) -> McpServer:
    return await caller.write(resources.register_mcp_server, new)


@_servers.get("/{name}")
async def get_mcp_server(caller: SignedIn, name: str) -> McpServer:
    return await caller.read(resources.mcp_servers.get, name)


@_servers.delete("/{name}", status_code=204)
async def delete_mcp_server(caller: SignedIn, name: str) -> None:
    await caller.write(resources.mcp_servers.remove, name)


class WorkspaceList(Listing):
    workspaces: list[Workspace]


@_workspaces.get("")
async def list_workspaces(caller: SignedIn, paging: PageQuery) -> WorkspaceList:
    page = await caller.read(workspaces.registered.page, paging)
    return WorkspaceList(workspaces=page.items, next_cursor=page.next_cursor)


@_workspaces.post("", status_code=201)
async def create_workspace(caller: SignedIn, new: NewWorkspace) -> Workspace:
    return await caller.write(workspaces.register, new, caller.backend.database_url)


@_workspaces.get("/{name}")
async def get_workspace(caller: SignedIn, name: str) -> Workspace:
    return await caller.read(workspaces.registered.get, name)


@_workspaces.delete("/{name}", status_code=204)
async def delete_workspace(caller: SignedIn, name: str) -> None:
    await caller.write(workspaces.registered.remove, name)
