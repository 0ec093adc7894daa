from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Response

from api.web.context import Context, PageContext
from api.web.rendering import url
from domain.access.events import EVENT_TYPES
from domain.messages import phrase
from domain.paging import Cursor, Paging
from domain.webhooks.deliveries import DeliveryQuery, DeliveryStatus
from domain.webhooks.webhooks import MOST_WEBHOOKS, VERDICTS, NewWebhook
from services.access import users
from services.webhooks import webhooks

router = APIRouter(prefix="/webhooks")

_SOON = timedelta(minutes=1)


async def _unit_names(ctx: PageContext) -> dict[str, str]:
    return {unit.id: unit.name for unit in (await ctx.read(users.unit_page, Paging(limit=1000))).items}


@router.get("")
async def webhooks_page(ctx: Context) -> Response:
    return await ctx.page(
        "webhooks/webhooks.html",
        found=await ctx.read(webhooks.page, Paging(limit=MOST_WEBHOOKS)),
        units=await _unit_names(ctx),
        types=EVENT_TYPES,
        verdicts=VERDICTS,
    )


@router.post("")
async def create(ctx: Context) -> Response:
    ctx.actor.require_role("admin")
    types = ctx.form.text("types").replace(",", " ").split()
    fields = ctx.form.given("url", "name", "org_unit_id", "format")
    webhook = await ctx.write(webhooks.create, NewWebhook(**fields, types=types))
    # In the answer itself, as a redirect would have to keep the secret somewhere.
    return await ctx.page("webhooks/created.html", webhook=webhook)


@router.get("/{webhook_id}")
async def webhook_page(
    ctx: Context, webhook_id: str, status: DeliveryStatus | None = None, cursor: Cursor | None = None
) -> Response:
    found = await ctx.read(webhooks.deliveries, webhook_id, DeliveryQuery(status=status, cursor=cursor))
    soon = datetime.now(UTC) + _SOON
    return await ctx.page(
        "webhooks/webhook.html",
        webhook=await ctx.read(webhooks.get, webhook_id),
        units=await _unit_names(ctx),
        found=found,
        status=status,
        is_live=any(each.next_attempt_at and each.next_attempt_at < soon for each in found.items),
    )


@router.post("/{webhook_id}/delete")
async def delete(ctx: Context, webhook_id: str) -> Response:
    await ctx.write(webhooks.delete, webhook_id)
    return ctx.go(url("webhooks"), phrase("The webhook is deleted."))


@router.post("/{webhook_id}/test")
async def send_test(ctx: Context, webhook_id: str) -> Response:
    await ctx.write(webhooks.send_test, webhook_id)
    return ctx.go(url("webhooks", webhook_id))


@router.post("/{webhook_id}/deliveries/{delivery_id}/resend")
async def resend(ctx: Context, webhook_id: str, delivery_id: str) -> Response:
    await ctx.write(webhooks.resend, webhook_id, delivery_id)
    return ctx.go(url("webhooks", webhook_id), phrase("It is being sent again."))
