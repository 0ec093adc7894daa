"""What an admin does with webhooks. sending.py has what the workers do."""

from datetime import timedelta

from pydantic import HttpUrl

from domain.access.actors import Actor
from domain.access.events import change
from domain.base import new_id, replace
from domain.errors import Conflict, NotFound
from domain.paging import Page, Paging
from domain.webhooks.deliveries import TEST, Delivery, DeliveryQuery, workflow_id
from domain.webhooks.webhooks import (
    MOST_OLD_SECRETS,
    MOST_WEBHOOKS,
    NewWebhook,
    Rotation,
    Subscription,
    Webhook,
    WebhookEdit,
    WebhookWithSecret,
    new_secret,
)
from services.access import events, users
from services.runtime.backend import Tx
from services.webhooks import sending
from store import webhooks, workers
from store.access import events as journal

_SETTINGS = {"name", "origin", "types", "org_unit_id", "format"}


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
    about = change({}, webhook.model_dump(include=_SETTINGS))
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


async def _caught_up(tx: Tx, actor: Actor, webhook_id: str) -> tuple[Webhook, Subscription]:
    """Comes before any change to its row, which would wipe the sign that it was restored from a backup."""
    actor.require_role("admin")
    await journal.number_committed(tx)
    await sending.catch_up(tx, webhook_id, (await journal.head(tx))[0])
    webhook, subscription = await get(tx, actor, webhook_id), await webhooks.subscription(tx, webhook_id)
    assert subscription
    return webhook, subscription


async def edit(tx: Tx, actor: Actor, webhook_id: str, edit: WebhookEdit) -> Webhook:
    """Deliveries that are waiting go to its new address."""
    webhook, subscription = await _caught_up(tx, actor, webhook_id)
    # Not validated, so that a type which no longer exists can be edited away.
    old = NewWebhook.model_construct(
        url=HttpUrl(subscription.url), **webhook.model_dump(include=_SETTINGS - {"origin"})
    )
    new = NewWebhook(**old.model_dump() | edit.model_dump(exclude_unset=True))
    if new != old:
        await users.require_unit(tx, new.org_unit_id)
        await webhooks.change(tx, webhook_id, new)
        before, after = (each.model_dump(mode="json") | {"origin": each.origin} for each in (old, new))
        about = change(before, after, withheld=["url"])
        await events.record(tx, actor.subject, "webhook.updated", webhook_id=webhook_id, **about)
    return await get(tx, actor, webhook_id)


async def rotate(tx: Tx, actor: Actor, webhook_id: str, rotation: Rotation) -> WebhookWithSecret:
    """All secrets that sign now go on signing, so that a repeated request cannot lock the receiver out."""
    _, subscription = await _caught_up(tx, actor, webhook_id)
    if rotation.hours and len(subscription.secrets) > MOST_OLD_SECRETS:
        raise Conflict(
            "{limit} earlier secrets still sign its deliveries. Wait for their end, or give 0 hours.",
            limit=MOST_OLD_SECRETS,
            code="too_many",
        )
    await webhooks.rotate(tx, webhook_id, secret := new_secret(), timedelta(hours=rotation.hours))
    await events.record(tx, actor.subject, "webhook.secret_rotated", webhook_id=webhook_id, **dict(rotation))
    return WebhookWithSecret(**dict(await get(tx, actor, webhook_id)), secret=secret)


async def delete(tx: Tx, actor: Actor, webhook_id: str) -> None:
    """With its log, and what it had left to send."""
    webhook = await _locked(tx, actor, webhook_id)
    await webhooks.remove(tx, webhook_id)
    about = change(webhook.model_dump(include=_SETTINGS), {})
    await events.record(tx, actor.subject, "webhook.deleted", webhook_id=webhook_id, **about)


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
