"""The entries of the event log."""

from datetime import datetime
from typing import Any

from domain.base import Model, Record, Text
from domain.paging import Cursor, Paging

_OF_A_JOB = "started completed failed cancelled"
_OF_A_RESOURCE = "created updated deleted"
_FAMILIES = {
    "agent": "created updated deleted released",
    "agent.suite": "updated",
    "agent.verdict": "version proposal check",
    "agent.definition": "proposed rebased applied rejected signal_ignored",
    "agent.evaluation": f"{_OF_A_JOB} deleted",
    "agent.comparison": _OF_A_JOB,
    "agent.model_comparison": _OF_A_JOB,
    "agent.coverage": _OF_A_JOB,
    "agent.improvement": _OF_A_JOB,
    "agent.generation": _OF_A_JOB,
    "agent.suggestions": "edited accepted dropped",
    "agent.scoring": _OF_A_JOB,
    "agent.label": "given withdrawn",
    "agent.feedback": "good bad",
    "agent.monitoring": "updated",
    "agent.production": "worse",
    "run": f"{_OF_A_JOB} turn_limit deleted",
    "skill": _OF_A_RESOURCE,
    "note": _OF_A_RESOURCE,
    "mcp_server": "created deleted",
    "workspace": "created deleted",
    "user": "created updated token_issued tokens_revoked",
    "org_unit": "created",
    "webhook": "created deleted tested resent",
    "erasure": _OF_A_JOB,
    "retention": "updated",
}
EVENT_TYPES = tuple(f"{family}.{what}" for family, each in _FAMILIES.items() for what in each.split())
"""A webhook can subscribe only to these, so a new type is listed here."""
ADMINS_ONLY = ("user.", "org_unit.", "webhook.", "erasure.", "retention.")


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
