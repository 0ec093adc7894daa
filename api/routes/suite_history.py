from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from api.caller import IfMatch, PageQuery, SignedIn, attachment, with_etag
from api.routes.suites import CaseList
from domain.paging import Listing
from domain.suites.exports import MEDIA_TYPES
from domain.suites.history import DiffQuery, Revision, SuiteDiff
from domain.suites.imports.options import SuiteFormat
from domain.suites.suites import CaseQuery, SuiteChange
from services.suites import history

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite/revisions", tags=["suites"])

Reference = Annotated[str, Path(description="Its `number`, its `revision`, or `current`.")]


class RevisionList(Listing):
    revisions: list[Revision]


@router.get("")
async def list_revisions(caller: SignedIn, agent_id: str, paging: PageQuery) -> RevisionList:
    page = await caller.read(history.page, agent_id, paging)
    return RevisionList(revisions=page.items, next_cursor=page.next_cursor)


@router.get("/{revision}")
async def get_revision(caller: SignedIn, agent_id: str, revision: Reference) -> Revision:
    return await caller.read(history.get, agent_id, revision)


@router.get("/{revision}/cases")
async def list_revision_cases(
    caller: SignedIn, agent_id: str, revision: Reference, query: Annotated[CaseQuery, Query()]
) -> CaseList:
    """In the suite's order."""
    page = await caller.read(history.cases, agent_id, revision, query)
    return CaseList(cases=page.items, next_cursor=page.next_cursor)


@router.get(
    "/{revision}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_revision(
    caller: SignedIn, agent_id: str, revision: Reference, format: SuiteFormat = "json"
) -> Response:
    found = await caller.read(history.get, agent_id, revision)
    headers = attachment(f"{agent_id}-{found.number}.{format}")
    file = await history.export(caller.backend, found, format)
    return Response(file, media_type=MEDIA_TYPES[format], headers=headers)


@router.get("/{revision}/diff")
async def get_revision_diff(
    caller: SignedIn, agent_id: str, revision: Reference, query: Annotated[DiffQuery, Query()]
) -> SuiteDiff:
    """The removed cases, then the changed, then the added. `from=current` shows what a restore would do."""
    return await caller.read(history.diff, agent_id, revision, query)


@router.post("/{revision}/restore")
async def restore_revision(
    caller: SignedIn, agent_id: str, revision: Reference, response: Response, if_match: IfMatch = None
) -> SuiteChange:
    change = await caller.write(history.restore, agent_id, revision, if_match)
    with_etag(change, response)
    return change
