from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query
from fastapi.security import HTTPAuthorizationCredentials
from fastapi.sse import EventSourceResponse, ServerSentEvent

from api.caller import SignedIn, bearer
from api.errors import ErrorBody
from domain.errors import Invalid, Refusal
from domain.events import Event, EventFilter, EventQuery
from domain.paging import Cursor, Listing
from services import events

router = APIRouter(prefix="/events", tags=["events"])


class EventList(Listing):
    events: list[Event]


@router.get("")
async def list_events(caller: SignedIn, query: Annotated[EventQuery, Query()]) -> EventList:
    page = await caller.write(events.page, query)
    return EventList(events=page.items, next_cursor=page.next_cursor)


async def _starting_point(
    caller: SignedIn,
    wanted: Annotated[EventFilter, Query()],
    last_event_id: Annotated[Cursor | None, Header()] = None,
) -> EventFilter:
    """Fixed before the response begins, so that whatever happens after that is in the stream."""
    latest = await events.latest(caller.backend)
    after = last_event_id or wanted.after or str(latest)
    if int(after) > latest:
        raise Invalid("after: the journal has no event {cursor}. Was a backup restored?", cursor=after)
    return wanted.model_copy(update={"after": after})


@router.get("/stream", response_class=EventSourceResponse)
async def stream_events(
    caller: SignedIn,
    wanted: Annotated[EventFilter, Depends(_starting_point)],
    credentials: Annotated[HTTPAuthorizationCredentials, Depends(bearer)],
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, oldest first: from after `Last-Event-ID`, else after `after`, else from now."""
    # A reader that is cut off before the first event can resume from this.
    yield ServerSentEvent(id=wanted.after, retry=1000)
    try:
        async for event in events.follow(caller.backend, credentials.credentials, wanted):
            yield ServerSentEvent(id=event.cursor, data=event)
    except Refusal as refusal:
        yield ServerSentEvent(event="error", data=ErrorBody(error=str(refusal), code=refusal.code))
