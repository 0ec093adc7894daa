from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import Caller, PageQuery, SignedIn, Wait, accepted
from domain.paging import Listing
from domain.webhooks.deliveries import Delivery, DeliveryQuery
from domain.webhooks.webhooks import NewWebhook, Rotation, Webhook, WebhookEdit, WebhookWithSecret
from services.webhooks import webhooks

router = APIRouter(prefix="/webhooks", tags=["webhooks"])


class WebhookList(Listing):
    webhooks: list[Webhook]


class DeliveryList(Listing):
    deliveries: list[Delivery]


@router.get("")
async def list_webhooks(caller: SignedIn, paging: PageQuery) -> WebhookList:
    page = await caller.read(webhooks.page, paging)
    return WebhookList(webhooks=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_webhook(caller: SignedIn, new: NewWebhook) -> WebhookWithSecret:
    """It gets the events from now on. Only this answer has its `secret`."""
    return await caller.write(webhooks.create, new)


@router.get("/{webhook_id}")
async def get_webhook(caller: SignedIn, webhook_id: str) -> Webhook:
    return await caller.read(webhooks.get, webhook_id)


@router.put("/{webhook_id}")
async def edit_webhook(caller: SignedIn, webhook_id: str, edit: WebhookEdit) -> Webhook:
    return await caller.write(webhooks.edit, webhook_id, edit)


@router.post("/{webhook_id}/rotate")
async def rotate_secret(
    caller: SignedIn, webhook_id: str, rotation: Rotation | None = None
) -> WebhookWithSecret:
    """Gives a new `secret`. For `hours`, deliveries carry a signature by the earlier ones too."""
    return await caller.write(webhooks.rotate, webhook_id, rotation or Rotation())


@router.delete("/{webhook_id}", status_code=204)
async def delete_webhook(caller: SignedIn, webhook_id: str) -> None:
    await caller.write(webhooks.delete, webhook_id)


@router.post("/{webhook_id}/test", status_code=202, responses={200: {"model": Delivery}})
async def send_test(caller: SignedIn, webhook_id: str, response: Response, wait: Wait = 0) -> Delivery:
    """Sends a `webhook.test`, once."""
    test = await caller.write(webhooks.send_test, webhook_id)
    return accepted(await _next_attempt(caller, test, wait), response)


@router.get("/{webhook_id}/deliveries")
async def list_deliveries(
    caller: SignedIn, webhook_id: str, query: Annotated[DeliveryQuery, Query()]
) -> DeliveryList:
    page = await caller.read(webhooks.deliveries, webhook_id, query)
    return DeliveryList(deliveries=page.items, next_cursor=page.next_cursor)


@router.get("/{webhook_id}/deliveries/{delivery_id}")
async def get_delivery(caller: SignedIn, webhook_id: str, delivery_id: str, wait: Wait = 0) -> Delivery:
    return await caller.wait(wait, webhooks.delivery, webhook_id, delivery_id)


@router.post(
    "/{webhook_id}/deliveries/{delivery_id}/resend", status_code=202, responses={200: {"model": Delivery}}
)
async def resend_delivery(
    caller: SignedIn, webhook_id: str, delivery_id: str, response: Response, wait: Wait = 0
) -> Delivery:
    """Sends it now, with the same `webhook-id`. `wait` waits for that attempt."""
    before = await caller.write(webhooks.resend, webhook_id, delivery_id)
    return accepted(await _next_attempt(caller, before, wait), response)


async def _next_attempt(caller: Caller, before: Delivery, seconds: float) -> Delivery:
    return await caller.poll(
        seconds,
        lambda: caller.read(webhooks.delivery, before.webhook_id, before.id),
        until=lambda delivery: delivery.attempts > before.attempts,
    )
