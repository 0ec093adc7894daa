"""A delivery: one event on its way to one webhook. Its record and its workflow hold no event's text."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from domain.access.events import Event
from domain.base import Record, Slug, digest, replace
from domain.jobs import FEW_QUERIES, Activity, Job, WorkflowInput
from domain.messages import Message
from domain.paging import Paging

DELIVER_WEBHOOK = "DeliverWebhook"
TEST = "webhook.test"

REPLY_SECONDS = 15
RETRIED_FOR = timedelta(days=1)
LOGGED_FOR = timedelta(days=30)
_LONGEST_PAUSE = 3600

DeliveryStatus = Literal["running", "completed", "failed"]


class Delivery(Job):
    """Its `id` is sent as `webhook-id`, and its `author` is the event's actor."""

    model_config = Job.model_config

    status: DeliveryStatus = "running"
    webhook_id: str
    type: str
    position: int | None = None
    """The event's cursor in the journal. A test has none."""
    attempts: int = 0
    attempted_at: datetime | None = None
    response_status: int | None = None
    """The HTTP status of the last attempt, if it got one."""
    next_attempt_at: datetime | None = None


class DeliveryQuery(Paging):
    status: DeliveryStatus | None = None


class Outcome(NamedTuple):
    """Of one attempt."""

    status: int | None = None
    error: Message | None = None
    retry_after: int = 0


def delivery_id(webhook_id: str, event: Event) -> str:
    """With the time, because a restored journal gives the cursors that it lost to other events."""
    return f"msg_{digest(webhook_id, event.cursor, event.created_at)}"


def workflow_id(webhook_id: str) -> str:
    return f"webhook-{webhook_id}"


def answered(status: int, retry_after: str = "") -> Outcome:
    if 200 <= status < 300:
        return Outcome(status)
    if 300 <= status < 400:
        error = Message("It answered {status}, and redirects are not followed.", "redirected", status=status)
    else:
        error = Message("It answered {status}.", "refused", status=status)
    return Outcome(status, error, int(retry_after[:9]) if retry_after.isdecimal() else 0)


def after_attempt(delivery: Delivery, outcome: Outcome, now: datetime) -> Delivery:
    """A test is not retried, and the last attempt of any other comes as its day ends."""
    attempted = replace(
        delivery,
        attempts=delivery.attempts + 1,
        attempted_at=now,
        response_status=outcome.status,
        error=outcome.error,
    )
    deadline = delivery.created_at + RETRIED_FOR
    if outcome.error and delivery.type != TEST and now < deadline:
        pause = min(max(2 * 4**delivery.attempts, outcome.retry_after), _LONGEST_PAUSE)
        return replace(attempted, next_attempt_at=min(now + timedelta(seconds=pause), deadline))
    status: DeliveryStatus = "failed" if outcome.error else "completed"
    return replace(attempted, status=status, next_attempt_at=None, finished_at=now)


class DeliverWebhookInput(WorkflowInput):
    webhook_id: Slug


class Due(Record):
    id: str
    type: str
    attempts: int


class DueDeliveries(Record):
    deliveries: list[Due]


class Attempted(Record):
    """For operators who read the workflow's history."""

    status: DeliveryStatus | None = None
    """None if there was nothing to send any more."""
    response_status: int | None = None


FIND_DUE = Activity[str, DueDeliveries]("find_due_deliveries", FEW_QUERIES)
ATTEMPT_DELIVERY = Activity[Due, Attempted]("attempt_delivery", FEW_QUERIES)
