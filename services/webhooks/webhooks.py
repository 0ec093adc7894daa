"""What an admin does with webhooks. sending.py has what the workers do."""

from domain.access.actors import Actor
from domain.base import new_id, replace
from domain.errors import Conflict, NotFound
from domain.paging import Page, Paging
from domain.webhooks.deliveries import TEST, Delivery, DeliveryQuery, workflow_id
from domain.webhooks.webhooks import MOST_WEBHOOKS, NewWebhook, Webhook, WebhookWithSecret, new_secret
from services.access import events, users
from services.runtime.backend import Tx
from store import webhooks, workers
from store.access import events as journal


async def create(tx: Tx, actor: Actor, new: NewWebhook) -> WebhookWithSecret:
    actor.require_role("admin")
    await users.require_unit(tx, new.org_unit_id)
    # So that no earlier event passes for a new one. Its lock also keeps the count below true.
    await journal.number_committed(tx)
    if await webhooks.count(tx) >= MOST_WEBHOOKS:
        raise Conflict(
            "There can be at most {limit} webhooks. Delete one first.", limit=MOST_WEBHOOKS, code="too_many"
        )
    webhook_id, secret, (position, _) = new_id(), new_secret(), await journal.head(tx)
    await webhooks.add(tx, new, webhook_id, actor.subject, secret, position)
    webhook = await get(tx, actor, webhook_id)
    about = webhook.model_dump(include={"origin", "types", "org_unit_id"})
    await events.record(tx, actor.subject, "webhook.created", webhook_id=webhook_id, **about)
    return WebhookWithSecret(**dict(webhook), secret=secret)


async def page(tx: Tx, actor: Actor, paging: Paging) -> Page[Webhook]:
    actor.require_role("admin")
    return await webhooks.page(tx, paging)


async def get(tx: Tx, actor: Actor, webhook_id: str) -> Webhook:
    actor.require_role("admin")
    if webhook := await webhooks.get(tx, webhook_id):
        return webhook
    raise NotFound("There is no webhook “{id}”.", id=webhook_id)


async def _locked(tx: Tx, actor: Actor, webhook_id: str) -> Webhook:
    actor.require_role("admin")
    await webhooks.lock(tx, webhook_id)
    return await get(tx, actor, webhook_id)


async def delete(tx: Tx, actor: Actor, webhook_id: str) -> None:
    """With its log, and what it had left to send."""
    webhook = await _locked(tx, actor, webhook_id)
    await webhooks.remove(tx, webhook_id)
    await events.record(tx, actor.subject, "webhook.deleted", webhook_id=webhook_id, origin=webhook.origin)


async def send_test(tx: Tx, actor: Actor, webhook_id: str) -> Delivery:
    webhook = await _locked(tx, actor, webhook_id)
    test = Delivery(
        id=f"msg_{new_id()}",
        webhook_id=webhook_id,
        workflow_id=workflow_id(webhook_id),
        type=TEST,
        author=actor.subject,
        org_unit_id=webhook.org_unit_id,
    )
    await webhooks.add_deliveries(tx, [test])
    await events.record(tx, actor.subject, "webhook.tested", webhook_id=webhook_id, delivery_id=test.id)
    return test


async def resend(tx: Tx, actor: Actor, webhook_id: str, delivery_id: str) -> Delivery:
    await _locked(tx, actor, webhook_id)
    found = await delivery(tx, actor, webhook_id, delivery_id)
    await webhooks.make_due(tx, delivery_id)
    await events.record(tx, actor.subject, "webhook.resent", webhook_id=webhook_id, delivery_id=delivery_id)
    return found


async def deliveries(tx: Tx, actor: Actor, webhook_id: str, query: DeliveryQuery) -> Page[Delivery]:
    await get(tx, actor, webhook_id)
    return await webhooks.delivery_page(tx, webhook_id, query)


async def delivery(tx: Tx, actor: Actor, webhook_id: str, delivery_id: str) -> Delivery:
    actor.require_role("admin")
    found = await webhooks.delivery(tx, delivery_id)
    if not found or found.webhook_id != webhook_id:
        raise NotFound("There is no delivery “{id}”.", id=delivery_id)
    is_stuck = found.status == "running" and not await workers.alive(tx)
    return replace(found, waiting_on="no worker") if is_stuck else found
