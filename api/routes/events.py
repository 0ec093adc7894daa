import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from api.caller import Bearer, SignedIn
from api.errors import ErrorBody
from domain.access.events import Event, EventFilter, EventQuery
from domain.access.tokens import Authenticated
from domain.base import replace
from domain.errors import Invalid, Refusal
from domain.paging import Cursor, Listing
from services.access import events

router = APIRouter(prefix="/events", tags=["events"])

# Proxies close a connection that stays silent.
_KEEPALIVE_SECONDS = 15


class EventList(Listing):
    events: list[Event]


@router.get("")
async def list_events(caller: SignedIn, query: Annotated[EventQuery, Query()]) -> EventList:
    page = await caller.write(events.page, query)
    return EventList(events=page.items, next_cursor=page.next_cursor)


@router.get(
    "/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def stream_events(
    caller: SignedIn,
    wanted: Annotated[EventFilter, Query()],
    credentials: Bearer,
    last_event_id: Annotated[Cursor | None, Header()] = None,
) -> EventSourceResponse:
    """Server-sent events, oldest first: from after `Last-Event-ID`, else after `after`, else from now."""
    # Fix the starting cursor before responding, so that no later event is missed.
    latest = await events.latest(caller.backend)
    after = last_event_id or wanted.after or str(latest)
    if int(after) > latest:
        raise Invalid("after: the journal has no event {cursor}. Was a backup restored?", cursor=after)
    batches = events.follow(caller.backend, credentials.credentials, replace(wanted, after=after))
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventSourceResponse(_messages(caller.actor, after, batches), headers=headers)


async def _messages(
    actor: Authenticated, after: str, batches: AsyncIterator[list[Event]]
) -> AsyncIterator[bytes]:
    """Formats the events by hand: FastAPI's own SSE support fails if the client disconnects mid-send."""
    # A reader that is cut off before the first event can resume from this.
    yield format_sse_event(id=after, retry=1000)
    last_sent = time.monotonic()
    try:
        async for batch in batches:
            # An expiry is no event, so nothing else would end a quiet stream.
            actor.require_unexpired()
            if batch or time.monotonic() - last_sent > _KEEPALIVE_SECONDS:
                messages = (
                    format_sse_event(id=each.cursor, data_str=each.model_dump_json()) for each in batch
                )
                yield b"".join(messages) or KEEPALIVE_COMMENT
                last_sent = time.monotonic()
    except Refusal as refusal:
        body = ErrorBody(error=str(refusal), code=refusal.code)
        yield format_sse_event(event="error", data_str=body.model_dump_json())
