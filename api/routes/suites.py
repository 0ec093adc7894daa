from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from api.caller import Caller, IfMatch, SignedIn, attachment, with_etag
from domain.paging import Listing
from domain.suites.applying import AppliedSuite
from domain.suites.cases import Case
from domain.suites.exports import MEDIA_TYPES
from domain.suites.imports.options import ImportOptions, ImportReport, SuiteFormat
from domain.suites.suites import CaseQuery, ChangedSuite, Suite, SuiteSummary
from services.suites import applying, imports, suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite", tags=["suites"])

# The schema is written by hand: FastAPI would parse a declared body on the event loop, blocking it.
_CASES = {"type": "array", "items": {"$ref": "#/components/schemas/Case-Input"}}
_SCHEMA = {"type": "object", "properties": {"cases": _CASES}, "required": ["cases"]}
_EDIT = {"required": True, "content": {"application/json": {"schema": _SCHEMA}}}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class CaseList(Listing):
    cases: list[Case]


def _streamed(caller: Caller, suite: SuiteSummary) -> Response:
    response = StreamingResponse(suites.as_json(caller.backend, suite), media_type="application/json")
    with_etag(suite, response)
    return response


@router.get("", response_model=Suite)
async def get_suite(caller: SignedIn, agent_id: str) -> Response:
    return _streamed(caller, await caller.read(suites.summary, agent_id))


@router.put("", response_model=ChangedSuite, openapi_extra={"requestBody": _EDIT})
async def put_suite(caller: SignedIn, agent_id: str, request: Request, if_match: IfMatch = None) -> Response:
    await caller.write(suites.to_change, agent_id, if_match)
    rows = await suites.rows_from_json(await request.body())
    return _streamed(caller, await caller.write(suites.replace_cases, agent_id, rows, if_match))


@router.post("/apply", openapi_extra={"requestBody": _EDIT})
async def apply_suite(
    caller: SignedIn,
    agent_id: str,
    request: Request,
    response: Response,
    prune: bool = False,
    if_match: IfMatch = None,
) -> AppliedSuite:
    """For cases that are kept in a file. What was added or edited outside it stays, unless `prune` is set."""
    await caller.write(suites.to_change, agent_id, if_match)
    rows = await suites.rows_from_json(await request.body())
    applied = await caller.write(applying.apply_file, agent_id, rows, prune, if_match)
    with_etag(applied, response)
    return applied


@router.get("/cases")
async def list_cases(caller: SignedIn, agent_id: str, query: Annotated[CaseQuery, Query()]) -> CaseList:
    """In the suite's order."""
    page = await caller.read(suites.page, agent_id, query)
    return CaseList(cases=page.items, next_cursor=page.next_cursor)


@router.post("/cases", status_code=201)
async def add_case(
    caller: SignedIn, agent_id: str, case: Case, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return with_etag(await caller.write(suites.put_case, agent_id, case, None, if_match), response)


@router.get("/cases/{name:path}")
async def get_case(caller: SignedIn, agent_id: str, name: str) -> Case:
    return await caller.read(suites.get_case, agent_id, name)


@router.put("/cases/{name:path}")
async def replace_case(
    caller: SignedIn, agent_id: str, name: str, case: Case, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return with_etag(await caller.write(suites.put_case, agent_id, case, name, if_match), response)


@router.delete("/cases/{name:path}")
async def remove_case(
    caller: SignedIn, agent_id: str, name: str, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return with_etag(await caller.write(suites.remove_case, agent_id, name, if_match), response)


@router.post("/import", openapi_extra={"requestBody": {"required": True, "content": _FILE}})
async def import_suite(
    caller: SignedIn,
    agent_id: str,
    options: Annotated[ImportOptions, Query()],
    request: Request,
    response: Response,
    if_match: IfMatch = None,
) -> ImportReport:
    """The body is the file itself. Its cases replace the suite, or nothing changes."""
    data = await request.body()
    report = await imports.import_suite(caller.backend, caller.actor, agent_id, data, options, if_match)
    return with_etag(report, response)


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_suite(caller: SignedIn, agent_id: str, format: SuiteFormat = "json") -> Response:
    file = await imports.export(caller.backend, caller.actor, agent_id, format)
    return Response(file, media_type=MEDIA_TYPES[format], headers=attachment(f"{agent_id}.{format}"))
