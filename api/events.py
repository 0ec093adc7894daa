from typing import Annotated

from fastapi import APIRouter, Query

from api.caller import SignedIn
from domain.events import Event, EventQuery
from domain.paging import Listing
from services import events

router = APIRouter(prefix="/events", tags=["events"])


class EventList(Listing):
    events: list[Event]


@router.get("")
async def list_events(caller: SignedIn, query: Annotated[EventQuery, Query()]) -> EventList:
    page = await caller.write(events.page, query)
    return EventList(events=page.items, next_cursor=page.next_cursor)
