"""A job ties a record to the workflow that works on it, until one of them ends."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from domain.base import Model, Name, Record

TASK_QUEUE = "evaluable"
AGENT_ID_ATTRIBUTE = "AgentId"
AGENT_VERSION_ATTRIBUTE = "AgentVersion"

Ending = Literal["failed", "cancelled"]
WaitingOn = Literal["no worker", "rate limited", "provider down"]


class WorkflowInput(Model):
    actor: Name | None = None
    """A user's subject. Without one, only what is bound to no org unit is reached."""


class Origin(Model):
    """Where a request to start something came from."""

    key: str | None = None
    """Requests with the same key make one record."""
    workflow_id: str | None = None
    """Set when the workflow is already running, because it was started directly."""


class OutboxEntry(Record):
    workflow: str
    workflow_id: str
    record_id: str
    input: dict[str, Any]
    summary: str
    agent_id: str | None = None
    agent_version: int | None = None
    stop_signal: str | None = None
    """For a workflow that waits for people: ends it in place of a cancellation."""
    stopping: bool = False
    incidental: bool = Field(default=False, exclude=True)
    """Nobody asked for it, so what caused it does not fail if Temporal is away."""


class Job(Record):
    """What the records of all workflows share."""

    id: str
    status: str
    workflow_id: str
    author: str
    created_at: datetime
    finished_at: datetime | None = None
    error: str | None = None
    waiting_on: WaitingOn | None = None
