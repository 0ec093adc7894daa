import asyncio

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from api.caller import SignedIn, authenticate, bearer
from domain.errors import Refusal, Unavailable
from domain.traffic import otlp
from domain.traffic.traffic import TRACES_PATH, Feedback, NewFeedback, TrafficReport, UnsupportedType
from services.traffic import feedback, traces

router = APIRouter(tags=["traffic"])
# OTLP has its own specification, with its own path and its own errors.
otlp_router = APIRouter(include_in_schema=False)

_BODY_SECONDS = 30
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


@router.post("/agents/{agent_id}/feedback")
async def give_feedback(caller: SignedIn, agent_id: str, new: NewFeedback) -> Feedback:
    """On a run, or on a trace that may be yet to arrive. It replaces earlier feedback."""
    return await caller.write(feedback.give, agent_id, new)


@router.get("/traffic")
async def get_traffic(caller: SignedIn) -> TrafficReport:
    """How many traces made no run, and why."""
    return await caller.read(traces.report)


@otlp_router.post(TRACES_PATH)
async def export_traces(request: Request) -> Response:
    sent = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    media_type = otlp.PROTOBUF if sent == otlp.PROTOBUF else otlp.JSON
    try:
        return Response(otlp.success(await _take(request, sent), media_type), media_type=media_type)
    except Refusal as refusal:
        body = otlp.failure(str(refusal), media_type)
        return Response(body, refusal.status, _HEADERS.get(refusal.status), media_type)


async def _take(request: Request, media_type: str) -> otlp.Rejected:
    actor = (await authenticate(request, await bearer(request))).actor
    actor.require_role("writer")
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if media_type not in (otlp.PROTOBUF, otlp.JSON) or encoding not in ("", "identity", "gzip"):
        raise UnsupportedType("Send application/x-protobuf or application/json, plain or as gzip.")
    intake: traces.Intake = request.app.state.intake
    with intake.admitted():
        try:
            body = await asyncio.wait_for(request.body(), _BODY_SECONDS)
        except (TimeoutError, ClientDisconnect):
            raise Unavailable("The body did not arrive within {limit} s.", limit=_BODY_SECONDS) from None
        return await intake.take(actor, body, media_type, encoding == "gzip")
