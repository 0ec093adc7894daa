from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.paging import Listing
from domain.runs.workspaces import NewWorkspace, Workspace
from services.runs import workspaces

router = APIRouter(prefix="/workspaces", tags=["workspaces"])


class WorkspaceList(Listing):
    workspaces: list[Workspace]


@router.get("")
async def list_workspaces(caller: SignedIn, paging: PageQuery) -> WorkspaceList:
    page = await caller.read(workspaces.resources.page, paging)
    return WorkspaceList(workspaces=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_workspace(caller: SignedIn, new: NewWorkspace) -> Workspace:
    return await caller.write(workspaces.register, new, caller.backend.database_url)


@router.get("/{name}")
async def get_workspace(caller: SignedIn, name: str) -> Workspace:
    return await caller.read(workspaces.resources.get, name)


@router.delete("/{name}", status_code=204)
async def delete_workspace(caller: SignedIn, name: str) -> None:
    await caller.write(workspaces.resources.remove, name)
