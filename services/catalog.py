"""Access and events for skills, notes, MCP servers and workspaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from domain.access import Actor, Role
from domain.catalog import ItemEdit, NewItem
from domain.errors import Conflict, Invalid, NotFound
from domain.paging import Page, Paging
from services import events, users
from services.backend import Tx
from store.catalog import Kept, Shelf


@dataclass(frozen=True)
class Catalog(Generic[Kept]):
    shelf: Shelf[Kept]
    kind: str
    """Begins the types of its events."""
    role: Role
    """Needed to change it."""
    missing: str
    """The template for a key that is unknown, or hidden from the actor."""

    async def add(self, tx: Tx, actor: Actor, new: NewItem, /, **derived: object) -> Kept:
        actor.require_role(self.role)
        unit = new.org_unit_id if "org_unit_id" in new.model_fields_set else actor.org_unit_id
        await users.require_may_bind(tx, actor, unit)
        values = new.model_dump(include=set(self.shelf.table.c.keys())) | derived
        key = str(values[self.shelf.key.name])
        item = await self.shelf.add(tx, values | {"org_unit_id": unit, "author": actor.subject})
        if item is None:
            raise Conflict("name: “{name}” is taken.", name=key, code="name_taken")
        await self._announce(tx, actor, "created", key, item)
        return item

    async def get(self, tx: Tx, actor: Actor, key: str) -> Kept:
        if item := (await self.shelf.get_each(tx, actor, [key])).get(key):
            return item
        raise NotFound(self.missing, name=key)

    async def named(self, tx: Tx, actor: Actor, keys: Sequence[str]) -> list[Kept]:
        """For keys that an agent or a request's body names."""
        found = await self.shelf.get_each(tx, actor, keys) if keys else {}
        if absent := [key for key in keys if key not in found]:
            raise Invalid(self.missing, name=absent[0], code=f"unknown_{self.kind}")
        return [found[key] for key in dict.fromkeys(keys)]

    async def page(self, tx: Tx, actor: Actor, paging: Paging) -> Page[Kept]:
        return await self.shelf.page(tx, actor, paging)

    async def edit(self, tx: Tx, actor: Actor, key: str, edit: ItemEdit) -> Kept:
        item = await self._to_change(tx, actor, key)
        changes = {name: value for name, value in edit if name in edit.model_fields_set}
        edited = item.model_copy(update=changes)
        if edited != item:
            await users.require_may_bind(tx, actor, edited.org_unit_id)
            await self.shelf.change(tx, key, changes)
            await self._announce(tx, actor, "updated", key, edited)
        return edited

    async def remove(self, tx: Tx, actor: Actor, key: str) -> None:
        item = await self._to_change(tx, actor, key)
        await self.shelf.remove(tx, key)
        await self._announce(tx, actor, "deleted", key, item)

    async def _to_change(self, tx: Tx, actor: Actor, key: str) -> Kept:
        item = await self.get(tx, actor, key)
        actor.require_role(self.role)
        actor.require_owner(item.org_unit_id)
        return item

    async def _announce(self, tx: Tx, actor: Actor, what: str, key: str, item: Kept) -> None:
        named = {self.shelf.key.name: key}
        await events.record(tx, actor.subject, f"{self.kind}.{what}", None, item.org_unit_id, **named)
