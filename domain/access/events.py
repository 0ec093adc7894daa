"""The entries of the journal."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BeforeValidator
from pydantic_core import to_json

from domain.base import Model, Record, Text
from domain.errors import Invalid
from domain.paging import Cursor, Paging

_OF_A_JOB = "started completed failed cancelled"
_OF_A_RESOURCE = "created updated deleted"
_FAMILIES = {
    "agent": "created updated deleted released",
    "agent.suite": "updated",
    "agent.verdict": "version proposal check",
    "agent.definition": "proposed rebased amended commented applied rejected signal_ignored",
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
    "user": "created updated signed_in token_issued token_revoked tokens_revoked",
    "org_unit": "created",
    "webhook": "created updated deleted secret_rotated tested resent",
    "erasure": _OF_A_JOB,
    "retention": "updated",
}
EVENT_TYPES = tuple(f"{family}.{what}" for family, each in _FAMILIES.items() for what in each.split())
"""A webhook can subscribe only to these, so a new type is listed here."""
ADMINS_ONLY = ("user.", "org_unit.", "webhook.", "erasure.", "retention.")

VALUE_BYTES = 8_000
"""Of one event's `before` and `after` together, as JSON."""
CHANGE_KEYS = ("before", "after", "omitted")

# The first of these ids that an event has names its page, under its agent's.
_PAGES = {
    "proposal_id": "proposals",
    "comparison_id": "comparisons",
    "model_comparison_id": "model-comparisons",
    "improvement_id": "improvements",
    "evaluation_id": "evaluations",
    "run_id": "runs",
}

Values = Mapping[str, Any]


class Event(Record):
    cursor: str
    type: str
    actor: str
    agent_id: str | None
    data: dict[str, Any]
    """A change has `before` and `after`, with the fields that differ. `omitted` names any that they lack."""
    created_at: datetime


def _moment(of_day: time, given: object) -> object:
    """Stricter than pydantic, which would take the year 2027 for a number of seconds."""
    if not isinstance(given, str):
        return given
    try:
        is_day = len(given) <= len("2027-01-31")
        found = (
            datetime.combine(date.fromisoformat(given), of_day) if is_day else datetime.fromisoformat(given)
        )
        return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid("give a day such as 2027-01-31, or a time such as 2027-01-31T09:30Z") from None


class EventFilter(Model):
    after: Cursor | None = None
    """Follow the journal: oldest first, from after this event's cursor (0 for the beginning)."""
    agent_id: Text | None = None
    type: Text | None = None
    """A type, or its beginning."""
    actor: Text | None = None
    """A user's subject."""
    since: Annotated[datetime | None, BeforeValidator(partial(_moment, time.min))] = None
    """The first day or time, in UTC unless it has an offset."""
    until: Annotated[datetime | None, BeforeValidator(partial(_moment, time.max))] = None
    """The last day or time."""


class EventQuery(EventFilter, Paging):
    pass


def change(before: Values, after: Values, withheld: Collection[str] = ()) -> dict[str, object]:
    """The fields that differ. The `withheld` ones, and the longest of too many, are only named.

    A value is never clipped, as an erasure could not recognise every piece of a text.
    """
    old, new = _differing(before, after)
    sizes = {name: len(to_json([name, old.get(name), name, new.get(name)])) for name in new | old}
    omitted, room = [], VALUE_BYTES
    for name in sorted(sizes, key=sizes.__getitem__):
        if name in withheld or sizes[name] > room:
            omitted.append(name)
            old.pop(name, None)
            new.pop(name, None)
        else:
            room -= sizes[name]
    return {"before": old, "after": new} | ({"omitted": sorted(omitted)} if omitted else {})


def _differing(before: Values, after: Values) -> tuple[dict[str, Any], dict[str, Any]]:
    old, new = (
        {name: value for name, value in side.items() if value != other.get(name)}
        for side, other in ((before, after), (after, before))
    )
    for name in old.keys() & new.keys():
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            old[name], new[name] = _differing(old[name], new[name])
    return old, new


def page_of(event: Event) -> str | None:
    """The path of the page that shows what it is about, if there is one."""
    data = event.data
    if not event.agent_id or event.type.endswith(".deleted"):
        return None
    if event.type in ("agent.production.worse", "agent.monitoring.updated", "agent.released"):
        below = ["evolution"]
    elif data.get("new_version"):
        below = ["versions", data["version"]]
    elif event.type == "agent.suite.updated" and "number" in data:
        below = ["evaluation-suite", "revisions", data["number"], "diff"]
    else:
        below = next(([page, data[key]] for key, page in _PAGES.items() if data.get(key)), [])
    return "".join(f"/{quote(str(part), safe='')}" for part in ("agents", event.agent_id, *below))
