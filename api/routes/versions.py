from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import PageQuery, SignedIn, VersionNumber, with_etag
from domain.agents.agents import Agent
from domain.agents.versions import Diff, Version
from domain.paging import Listing
from services.agents import versions

router = APIRouter(prefix="/agents/{agent_id}/versions", tags=["versions"])


class VersionList(Listing):
    versions: list[Version]


@router.get("")
async def list_versions(caller: SignedIn, agent_id: str, paging: PageQuery) -> VersionList:
    page = await caller.read(versions.page, agent_id, paging)
    return VersionList(versions=page.items, next_cursor=page.next_cursor)


@router.get("/{number}")
async def get_version(caller: SignedIn, agent_id: str, number: VersionNumber) -> Version:
    return await caller.read(versions.get, agent_id, number)


@router.get("/{number}/diff")
async def get_diff(
    caller: SignedIn,
    agent_id: str,
    number: VersionNumber,
    earlier: Annotated[int | None, Query(alias="from", ge=0, le=2**31 - 1)] = None,
) -> Diff:
    """By default, from the version before."""
    return await caller.read(versions.difference, agent_id, number, earlier)


@router.post("/{number}/restore")
async def restore_version(
    caller: SignedIn, agent_id: str, number: VersionNumber, response: Response
) -> Agent:
    """Makes a new version with this one's meaning, and today's capabilities."""
    return with_etag(await caller.write(versions.restore, agent_id, number), response)
