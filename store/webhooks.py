"""Webhooks, and the log of their deliveries, which is also the queue of those still to be sent."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from domain.messages import Message, encode
from domain.paging import Page, Paging
from domain.webhooks.deliveries import Delivery, DeliveryQuery, Due
from domain.webhooks.webhooks import NewWebhook, Subscription, Webhook
from store import schema
from store.access.events import events, last_position
from store.access.users import org_units
from store.base import Tx, fetch_all, fetch_first, fetch_page

_this_transaction = sa.text("((pg_current_xact_id())::xid)::text")

webhooks = sa.Table(
    "webhooks",
    schema.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    schema.seq(),
    schema.text("name", nullable=True),
    *map(schema.text, ("url", "origin", "secret", "format", "author")),
    sa.Column("types", ARRAY(sa.Text), nullable=False),
    schema.unit(),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("written_in", sa.Text, server_default=_this_transaction, onupdate=_this_transaction),
    schema.created(),
    sa.Column("old_secrets", ARRAY(sa.Text), nullable=False, server_default="{}"),
    schema.time("old_secrets_until"),
)

deliveries = sa.Table(
    "webhook_deliveries",
    schema.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    schema.seq(),
    sa.Column("webhook_id", sa.Text, sa.ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    *map(schema.text, ("status", "workflow_id", "author", "type")),
    schema.text("agent_id", nullable=True),
    schema.unit(),
    sa.Column("position", sa.BigInteger),
    schema.counter("attempts"),
    sa.Column("response_status", sa.Integer),
    schema.json("error", nullable=True),
    *map(schema.time, ("attempted_at", "next_attempt_at", "finished_at")),
    schema.created(),
    sa.Index(None, "webhook_id", "seq"),
    sa.Index(None, "webhook_id", "next_attempt_at"),
    sa.Index(None, "webhook_id", "finished_at"),
)

_w, _d = webhooks.c, deliveries.c
_is_its = _d.webhook_id == _w.id
# A delivery has a next attempt for just as long as it is running.
_is_waiting = _d.next_attempt_at.is_not(None)
_is_due = _d.next_attempt_at <= sa.func.now()
# As in the outbox: however a dump is loaded, a row's xmin is no longer the transaction that it names.
_restored = _w.written_in.is_distinct_from(sa.literal_column("webhooks.xmin::text"))

_is_rotating = _w.old_secrets_until > sa.func.now()
_secrets = sa.func.array_prepend(_w.secret, sa.case((_is_rotating, _w.old_secrets)), type_=ARRAY(sa.Text))

_shown = sa.select(
    *_w["id", "name", "origin", "types", "org_unit_id", "format", "author", "created_at"],
    sa.case((_is_rotating, _w.old_secrets_until)).label("old_secrets_until"),
    sa.select(sa.func.count()).where(_is_its, _is_waiting).scalar_subquery().label("waiting"),
    sa.select(_d.status).where(_is_its).order_by(_d.seq.desc()).limit(1).label("last_status"),
)
_subscriptions = sa.select(
    webhooks,
    _secrets.label("secrets"),
    sa.func.coalesce(org_units.c.lineage, []).label("lineage"),
    _restored.label("restored"),
).outerjoin(org_units)
_with_work = sa.select(_w.id).where(
    (_w.position < last_position)
    | sa.exists().where(events.c.position.is_(None))
    | sa.exists().where(_is_its, _is_due)
    | _restored
)


async def add(tx: Tx, new: NewWebhook, webhook_id: str, author: str, secret: str, position: int) -> None:
    values = new.model_dump(mode="json") | {"id": webhook_id, "origin": new.origin, "author": author}
    await tx.execute(sa.insert(webhooks).values(**values, secret=secret, position=position))


async def change(tx: Tx, webhook_id: str, new: NewWebhook) -> None:
    query = sa.update(webhooks).where(_w.id == webhook_id)
    await tx.execute(query.values(**new.model_dump(mode="json"), origin=new.origin))


async def rotate(tx: Tx, webhook_id: str, secret: str, overlap: timedelta) -> None:
    old = {"old_secrets": _secrets if overlap else [], "old_secrets_until": sa.func.now() + overlap}
    await tx.execute(sa.update(webhooks).where(_w.id == webhook_id).values(secret=secret, **old))


async def count(tx: Tx) -> int:
    return await tx.scalar(sa.select(sa.func.count()).select_from(webhooks)) or 0


async def get(tx: Tx, webhook_id: str) -> Webhook | None:
    return await fetch_first(tx, Webhook, _shown.where(_w.id == webhook_id))


async def page(tx: Tx, paging: Paging) -> Page[Webhook]:
    return await fetch_page(tx, Webhook, _shown, _w.seq, paging)


async def remove(tx: Tx, webhook_id: str) -> None:
    await tx.execute(sa.delete(webhooks).where(_w.id == webhook_id))


async def with_work(tx: Tx) -> list[str]:
    return list(await tx.scalars(_with_work))


async def lock(tx: Tx, webhook_id: str) -> None:
    await tx.execute(sa.select(_w.id).where(_w.id == webhook_id).with_for_update(key_share=True))


async def subscription(tx: Tx, webhook_id: str) -> Subscription | None:
    return await fetch_first(tx, Subscription, _subscriptions.where(_w.id == webhook_id))


async def advance(tx: Tx, webhook_id: str, position: int) -> None:
    await tx.execute(sa.update(webhooks).where(_w.id == webhook_id).values(position=position))


async def add_deliveries(tx: Tx, new: Sequence[Delivery]) -> None:
    """They are due at once."""
    columns = {"id", "webhook_id", "status", "workflow_id", "author", "type", "agent_id", "org_unit_id"}
    query = insert(deliveries).values(next_attempt_at=sa.func.now()).on_conflict_do_nothing()
    if new:
        await tx.execute(query, [each.model_dump(include={*columns, "position"}) for each in new])


async def delivery(tx: Tx, delivery_id: str) -> Delivery | None:
    return await fetch_first(tx, Delivery, sa.select(deliveries).where(_d.id == delivery_id))


async def delivery_page(tx: Tx, webhook_id: str, query: DeliveryQuery) -> Page[Delivery]:
    found = sa.select(deliveries).where(_d.webhook_id == webhook_id)
    if query.status:
        found = found.where(_d.status == query.status)
    return await fetch_page(tx, Delivery, found, _d.seq, query)


async def due(tx: Tx, webhook_id: str, most: int) -> list[Due]:
    query = sa.select(_d.id, _d.type, _d.attempts).where(_d.webhook_id == webhook_id, _is_due)
    return await fetch_all(tx, Due, query.order_by(_d.next_attempt_at, _d.seq).limit(most))


async def make_due(tx: Tx, delivery_id: str) -> None:
    query = sa.update(deliveries).where(_d.id == delivery_id)
    await tx.execute(query.values(status="running", next_attempt_at=sa.func.now(), finished_at=None))


async def save_attempt(tx: Tx, attempted: Delivery) -> None:
    """No-op if this attempt is already recorded."""
    values = attempted.model_dump(
        include={"status", "attempts", "attempted_at", "response_status", "next_attempt_at", "finished_at"}
    )
    query = sa.update(deliveries).where(_d.id == attempted.id, _d.attempts == attempted.attempts - 1)
    await tx.execute(query.values(**values, error=encode(attempted.error)))


async def give_up(tx: Tx, delivery_id: str, cause: Message) -> None:
    await _fail(tx, _d.id == delivery_id, cause)


async def give_up_waiting(tx: Tx, webhook_id: str, cause: Message, overdue: timedelta | None = None) -> None:
    which = _is_waiting if overdue is None else _d.next_attempt_at < sa.func.now() - overdue
    await _fail(tx, (_d.webhook_id == webhook_id) & which, cause)


async def _fail(tx: Tx, which: sa.ColumnElement[bool], cause: Message) -> None:
    ending = {"status": "failed", "next_attempt_at": None, "finished_at": sa.func.now()}
    await tx.execute(sa.update(deliveries).where(which).values(**ending, error=encode(cause)))


async def prune(tx: Tx, webhook_id: str, age: timedelta) -> None:
    is_old = _d.finished_at < sa.func.now() - age
    await tx.execute(sa.delete(deliveries).where(_d.webhook_id == webhook_id, is_old))
