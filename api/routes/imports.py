from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.caller import IfMatch, SignedIn, with_etag
from domain.suites.exports import MEDIA_TYPES
from domain.suites.imports.options import ImportOptions, ImportReport, SuiteFormat
from services.suites import imports

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite", tags=["suites"])

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def attachment(filename: str) -> dict[str, str]:
    """For a name made of ids, which need no quoting."""
    return {"Content-Disposition": f'attachment; filename="{filename}"', "X-Content-Type-Options": "nosniff"}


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
    with_etag(response, report.revision)
    return report


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_suite(caller: SignedIn, agent_id: str, format: SuiteFormat = "json") -> Response:
    file = await imports.export(caller.backend, caller.actor, agent_id, format)
    return Response(file, media_type=MEDIA_TYPES[format], headers=attachment(f"{agent_id}.{format}"))
