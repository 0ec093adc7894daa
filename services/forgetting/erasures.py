"""An erasure's record, from its start to its end. erasing.py has what happens in between."""

from collections.abc import Mapping
from datetime import timedelta

from domain.access.actors import Actor
from domain.base import digest, replace
from domain.errors import Invalid
from domain.forgetting.erasures import ERASE_DATA, Erasure, NewErasure, Receipt
from domain.jobs import Origin, OutboxEntry
from domain.messages import phrase
from domain.paging import Page, Paging
from services.runtime import outbox
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from store.forgetting import erasures, scan


class _Lifecycle(Lifecycle[Erasure]):
    workflow, table, noun, event_prefix = ERASE_DATA, erasures.table, "erasure", "erasure"
    missing = phrase("There is no erasure “{id}”.")

    def describe(self, job: Erasure) -> tuple[str, int | None]:
        return f"{'Find' if job.dry_run else 'Erase'} a person's data for {job.author}", None

    def entry(self, job: Erasure) -> OutboxEntry:
        return replace(super().entry(job), input={"erasure_id": job.id})

    async def event_data(self, tx: Tx, job: Erasure) -> Mapping[str, object] | None:
        return {"erasure_id": job.id} | job.model_dump(include={"status", "kind", "dry_run"})

    async def wind_up(self, tx: Tx, job: Erasure) -> Erasure:
        await erasures.drop_sought(tx, job.id)
        if not job.dry_run:
            await erasures.drop_findings(tx, timedelta())
        return job


lifecycle = _Lifecycle()


async def start(tx: Tx, actor: Actor, new: NewErasure, origin: Origin) -> Erasure:
    actor.require_role("admin")
    # A digest of the request alone would confirm a guess. The caller's key, which is not stored, salts it.
    salted = replace(origin, key=origin.key and digest(origin.key, new))
    erasure_id, is_new = await outbox.claim(tx, actor, salted, ERASE_DATA)
    if not is_new:
        return await lifecycle.load(tx, erasure_id)
    sought = new.sought
    if new.text and (table := await scan.name_with(tx, sought)):
        raise Invalid(
            "text: it is part of a name in “{table}”, which records refer to. Give a longer text.",
            table=table,
            code="text_is_a_name",
        )
    identity = lifecycle.identity(actor, "", erasure_id, f"erasure-{erasure_id}")
    erasure = Erasure(**identity, kind=sought.kind, dry_run=new.dry_run, force=new.force)
    await erasures.table.add(tx, erasure, {"sought": sought.value})
    return await lifecycle.enqueue(tx, await lifecycle.announce(tx, erasure_id), origin)


async def get(tx: Tx, actor: Actor, erasure_id: str) -> Receipt:
    actor.require_role("admin")
    erasure = await lifecycle.with_waiting_on(tx, await lifecycle.load(tx, erasure_id))
    return Receipt(**dict(erasure), findings=await erasures.findings(tx, erasure_id))


async def cancel(tx: Tx, actor: Actor, erasure_id: str) -> Erasure:
    await get(tx, actor, erasure_id)
    return await lifecycle.cancel_as(tx, actor, erasure_id)


async def page(tx: Tx, actor: Actor, paging: Paging) -> Page[Erasure]:
    actor.require_role("admin")
    return await erasures.page(tx, paging)
