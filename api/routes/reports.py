from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from api.caller import SignedIn
from api.routes.imports import attachment
from domain.evaluations.reports import REPORT_FILES, ReportFormat
from services.evaluations import reports

router = APIRouter(prefix="/agents/{agent_id}/evaluations", tags=["evaluations"])


@router.get(
    "/{evaluation_id}/report",
    response_class=Response,
    responses={200: {"content": {file.media_type: {} for file in REPORT_FILES.values()}}},
)
async def get_report(
    caller: SignedIn, agent_id: str, evaluation_id: str, format: ReportFormat = "json"
) -> Response:
    parts = await reports.report(caller.backend, caller.actor, agent_id, evaluation_id, format)
    media_type, extension = REPORT_FILES[format]
    headers = attachment(f"{agent_id}-{evaluation_id}.{extension}")
    return StreamingResponse(parts, media_type=media_type, headers=headers)
