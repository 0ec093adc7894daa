"""A job is long work: a record in PostgreSQL, and the workflow that works on it."""

from datetime import UTC, datetime, timedelta
from typing import Any, Generic, Literal, NamedTuple, TypedDict, TypeVar, get_args

from pydantic import Field

from domain.base import Model, Name, Record, Slug, Translatable
from domain.messages import Message

TASK_QUEUE = "evaluable"

# How long one attempt of an activity may take. A dead worker is noticed sooner, by its missing heartbeat.
FEW_QUERIES = timedelta(minutes=2)
WHOLE_SUITE = timedelta(minutes=30)
TOOL_CALL = timedelta(minutes=15)
MODEL_CALLS = timedelta(hours=2)

WORKFLOW_CANCELLED = Message("Its workflow was cancelled.", "cancelled")
WORKFLOW_LOST = Message("Its workflow ended before the work was done. Start it again.", "workflow_lost")

Ending = Literal["completed", "failed", "cancelled"]
WaitingOn = Literal["no worker", "rate limited", "provider down", "provider slow", "memory", "target"]
InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")


class Wait(NamedTuple):
    """What a job is waiting for, and for how many seconds that holds unless it is noted again."""

    job_id: str
    cause: WaitingOn
    seconds: float


class Activity(Generic[InputT, OutputT]):
    """An activity's signature, against which mypy checks both the workflow and the implementation."""

    def __init__(self, name: str, timeout: timedelta) -> None:
        self.name, self.timeout = name, timeout

    @property
    def output_type(self) -> Any:
        return get_args(vars(self)["__orig_class__"])[1]


class WorkflowInput(Model):
    actor: Name | None = None
    """A user's subject. Without one, only what is bound to no org unit is reached."""


class AgentWorkflowInput(WorkflowInput):
    agent_id: Slug


class Origin(Model):
    """Where a request to start something came from."""

    key: str | None = None
    """Requests with the same key make one record."""
    workflow_id: str | None = None
    """Set when the workflow is already running, because it was started directly."""


class OutboxEntry(Record):
    """A workflow that should be running, or that should stop."""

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
    restored: bool = Field(default=False, exclude=True)
    """It came from a backup, so its work may have gone on since in the original."""
    follow_up: bool = Field(default=False, exclude=True)
    """Nobody asked for it, so the request that led to it succeeds even if Temporal is down."""


class Identity(TypedDict):
    """The fields that every new job is given."""

    id: str
    workflow_id: str
    author: str
    org_unit_id: str | None


class Job(Record):
    model_config = Record.model_config | {"json_schema_serialization_defaults_required": True}

    id: str
    status: str = "running"
    workflow_id: str
    agent_id: str | None = None
    author: str
    org_unit_id: str | None
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    error: Translatable | None = None
    error_code: str | None = Field(default_factory=lambda job: getattr(job.get("error"), "code", None))
    waiting_on: WaitingOn | None = None

    def part(self, name: str) -> Identity:
        """For a job that runs as a child workflow of this one."""
        ids = f"{self.id}-{name}", f"{self.workflow_id}/{name}"
        return Identity(id=ids[0], workflow_id=ids[1], author=self.author, org_unit_id=self.org_unit_id)


JobT = TypeVar("JobT", bound=Job)
