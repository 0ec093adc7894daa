"""The entries of the event log."""

from datetime import datetime
from typing import Any

from domain.base import Model, Record, Text
from domain.paging import Cursor, Paging


class Event(Record):
    cursor: str
    type: str
    actor: str
    agent_id: str | None
    data: dict[str, Any]
    created_at: datetime


class EventFilter(Model):
    after: Cursor | None = None
    """Follow the journal: oldest first, from after this event's cursor (0 for the beginning)."""
    agent_id: Text | None = None
    type: Text | None = None
    """A type, or its beginning."""


class EventQuery(EventFilter, Paging):
    pass
