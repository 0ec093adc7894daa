"""Turns the journal's events into deliveries, and hands those that are due to each webhook's workflow.

PostgreSQL holds the schedule of retries, so a workflow runs only while there is something to send, and
one that is lost or terminated is simply started again.
"""

import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from standardwebhooks.webhooks import Webhook as Signer

from domain.access.events import Event, EventQuery
from domain.errors import TemporalRefused, Unavailable
from domain.messages import Message
from domain.webhooks import bodies
from domain.webhooks.deliveries import (
    DELIVER_WEBHOOK,
    LOGGED_FOR,
    RETRIED_FOR,
    DeliverWebhookInput,
    Delivery,
    Due,
    Outcome,
    after_attempt,
    delivery_id,
    workflow_id,
)
from domain.webhooks.webhooks import Subscription
from services.access import events
from services.runtime.backend import Backend, Tx
from services.runtime.temporal import keep_running
from store import webhooks
from store.access import events as journal
from store.agents import agents

log = logging.getLogger(__name__)

TURN_SECONDS = 1
_EVENTS_A_TURN = 1000
_DELIVERIES_A_ROUND = 20
# Events this young may have been written since a restore, before a worker started.
_MAYBE_SINCE_RESTORE = timedelta(minutes=5)

_RESTORED = Message("It was waiting in a restored backup, and may have been sent since.", "restored")
_OVERDUE = Message("It waited for its turn for a day.", "overdue")
_HIDDEN = Message("Its event is gone, or this webhook's unit can no longer see it.", "event_hidden")


@dataclass(frozen=True)
class SignedRequest:
    delivery: Delivery
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)


async def take_turn(backend: Backend) -> None:
    """Any number of workers may do this at once. With nothing to do, it is one query."""
    async with backend.reading() as tx:
        busy = await webhooks.with_work(tx)
    head = await events.latest(backend) if busy else 0
    for webhook_id in busy:
        try:
            async with backend.transaction() as tx:
                await catch_up(tx, webhook_id, head)
                is_due = bool(await webhooks.due(tx, webhook_id, 1))
            if is_due:
                await keep_running(
                    backend.temporal,
                    backend.settings.task_queue,
                    DELIVER_WEBHOOK,
                    workflow_id(webhook_id),
                    DeliverWebhookInput(webhook_id=webhook_id),
                    f"Send what is due to the webhook {webhook_id}",
                )
        except (Unavailable, TemporalRefused):
            raise
        except Exception:
            log.exception("The webhook %s could not be served.", webhook_id)


async def catch_up(tx: Tx, webhook_id: str, head: int) -> None:
    """The new deliveries and the webhook's place in the journal commit together."""
    await webhooks.lock(tx, webhook_id)
    webhook = await webhooks.subscription(tx, webhook_id)
    if webhook is None:
        return
    position = webhook.position
    if webhook.restored:
        await webhooks.give_up_waiting(tx, webhook_id, _RESTORED)
        position = await journal.before_recent(tx, position, _MAYBE_SINCE_RESTORE)
        await webhooks.advance(tx, webhook_id, position)
    if position < head:
        query = EventQuery(after=str(position), limit=_EVENTS_A_TURN)
        found = await journal.page(tx, webhook.reader, query, through=head)
        wanted = [_delivery(webhook, event) for event in found.items if webhook.wants(event.type)]
        await webhooks.add_deliveries(tx, wanted)
        await webhooks.advance(tx, webhook_id, int(found.next_cursor or head))


def _delivery(webhook: Subscription, event: Event) -> Delivery:
    return Delivery(
        id=delivery_id(webhook.id, event),
        webhook_id=webhook.id,
        workflow_id=workflow_id(webhook.id),
        org_unit_id=webhook.org_unit_id,
        type=event.type,
        position=int(event.cursor),
        agent_id=event.agent_id,
        author=event.actor,
    )


async def next_round(tx: Tx, webhook_id: str) -> list[Due]:
    """Also keeps the queue and the log of a receiver that never answers from growing without end."""
    await webhooks.lock(tx, webhook_id)
    await webhooks.give_up_waiting(tx, webhook_id, _OVERDUE, overdue=RETRIED_FOR)
    await webhooks.prune(tx, webhook_id, LOGGED_FOR)
    return await webhooks.due(tx, webhook_id, _DELIVERIES_A_ROUND)


async def request_for(tx: Tx, due: Due, service_url: str) -> SignedRequest | None:
    """None if this attempt has been made, or there is nothing to send any more."""
    delivery = await webhooks.delivery(tx, due.id)
    if not delivery or (delivery.status, delivery.attempts) != ("running", due.attempts):
        return None
    if not (webhook := await webhooks.subscription(tx, delivery.webhook_id)):
        return None
    if not (event := await _event(tx, webhook, delivery)):
        await webhooks.give_up(tx, delivery.id, _HIDDEN)
        return None
    if webhook.format == "slack":
        name = await agents.name_of(tx, event.agent_id) if event.agent_id else None
        body = bodies.slack(event, name, service_url)
    else:
        body = bodies.standard(event)
    now = datetime.now(UTC)
    signatures = (Signer(secret).sign(delivery.id, now, body.decode()) for secret in webhook.secrets)
    headers = {
        "content-type": "application/json",
        "user-agent": "Evaluable",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    return SignedRequest(delivery, webhook.url, headers, body)


async def _event(tx: Tx, webhook: Subscription, delivery: Delivery) -> Event | None:
    """Read anew for each attempt: its agent may have moved to another unit, or its text been erased."""
    if delivery.position is None:
        return Event(
            cursor="",
            type=delivery.type,
            actor=delivery.author,
            agent_id=None,
            data={"webhook_id": webhook.id},
            created_at=delivery.created_at,
        )
    query = EventQuery(after=str(delivery.position - 1))
    found = await journal.page(tx, webhook.reader, query, through=delivery.position)
    return next(iter(found.items), None)


async def record(tx: Tx, delivery: Delivery, outcome: Outcome) -> Delivery:
    attempted = after_attempt(delivery, outcome, datetime.now(UTC))
    await webhooks.save_attempt(tx, attempted)
    return attempted
