from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import APIRouter, Response

from api.web.context import Context, PageContext
from api.web.forms.posted import Form
from api.web.rendering import url
from domain.access.events import EVENT_TYPES
from domain.messages import phrase
from domain.paging import Cursor, Paging
from domain.webhooks.deliveries import DeliveryQuery, DeliveryStatus
from domain.webhooks.webhooks import MOST_WEBHOOKS, VERDICTS, NewWebhook, Rotation, WebhookEdit
from services.access import users
from services.webhooks import webhooks

router = APIRouter(prefix="/webhooks")

_SOON = timedelta(minutes=1)


async def _unit_names(ctx: PageContext) -> dict[str, str]:
    return {unit.id: unit.name for unit in (await ctx.read(users.unit_page, Paging(limit=1000))).items}


def _settings(form: Form, prefix: str = "") -> dict[str, Any]:
    texts = {name: form.text(prefix + name).strip() or None for name in ("name", "org_unit_id", "format")}
    return texts | {"types": form.text(prefix + "types").replace(",", " ").split()}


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
    webhook = await ctx.write(webhooks.create, NewWebhook(**ctx.form.given("url"), **_settings(ctx.form)))
    # In the answer itself, as a redirect would have to keep the secret somewhere.
    return await ctx.page("webhooks/secret.html", webhook=webhook, is_new=True)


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
        types=EVENT_TYPES,
        is_live=any(each.next_attempt_at and each.next_attempt_at < soon for each in found.items),
    )


@router.post("/{webhook_id}")
async def edit(ctx: Context, webhook_id: str) -> Response:
    """Only what differs from the form as it was shown, so that a stale page undoes nobody's change."""
    ctx.actor.require_role("admin")
    shown = _settings(ctx.form, "shown.")
    changes = {name: value for name, value in _settings(ctx.form).items() if value != shown[name]}
    await ctx.write(webhooks.edit, webhook_id, WebhookEdit(**ctx.form.given("url"), **changes))
    return ctx.go(url("webhooks", webhook_id), phrase("The webhook is saved."))


@router.post("/{webhook_id}/rotate")
async def rotate(ctx: Context, webhook_id: str) -> Response:
    ctx.actor.require_role("admin")
    webhook = await ctx.write(webhooks.rotate, webhook_id, Rotation(**ctx.form.given("hours")))
    return await ctx.page("webhooks/secret.html", webhook=webhook, is_new=False)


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
