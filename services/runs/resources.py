"""Access and events for skills, notes, MCP servers and workspaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from domain.access.actors import Actor, Role
from domain.access.events import change
from domain.base import new_id, replace
from domain.errors import Conflict, Invalid, NotFound
from domain.paging import Page, Paging
from domain.runs.mcp_servers import McpConnection, McpServer, NewMcpServer
from domain.runs.resources import NewNote, NewResource, Note, ResourceEdit
from services.access import events, users
from services.runtime.backend import Tx
from store.base import lock
from store.runs import resources as store
from store.runs.resources import ResourceT, ResourceTable

# These have no versions, so editing or deleting one is how its text is removed. The journal keeps no copy.
_TEXTS = ("content", "text")


@dataclass(frozen=True)
class Resources(Generic[ResourceT]):
    table: ResourceTable[ResourceT]
    kind: str
    """Begins the types of its events."""
    role: Role
    """Needed to change it."""
    missing: str
    """The template for a key that is unknown, or hidden from the actor."""

    async def add(self, tx: Tx, actor: Actor, new: NewResource, /, **derived: object) -> ResourceT:
        actor.require_role(self.role)
        unit = new.org_unit_id if "org_unit_id" in new.model_fields_set else actor.org_unit_id
        await users.require_may_bind(tx, actor, unit)
        values = new.model_dump(include=set(self.table.columns.keys())) | derived
        key = str(values[self.table.key.name])
        item = await self.table.add(tx, values | {"org_unit_id": unit, "author": actor.subject})
        if item is None:
            raise Conflict("name: “{name}” is taken.", name=key, code="name_taken")
        await self._announce(tx, actor, "created", key, None, item)
        return item

    async def get(self, tx: Tx, actor: Actor, key: str) -> ResourceT:
        if item := (await self.table.get_each(tx, actor, [key])).get(key):
            return item
        raise NotFound(self.missing, name=key)

    async def named(self, tx: Tx, actor: Actor, keys: Sequence[str]) -> list[ResourceT]:
        """For keys that an agent or a request's body names."""
        found = await self.table.get_each(tx, actor, keys) if keys else {}
        if absent := [key for key in keys if key not in found]:
            raise self.unknown(absent[0])
        return [found[key] for key in dict.fromkeys(keys)]

    def unknown(self, key: str) -> Invalid:
        return Invalid(self.missing, name=key, code="unknown_" + self.kind)

    async def page(self, tx: Tx, actor: Actor, paging: Paging) -> Page[ResourceT]:
        return await self.table.page(tx, actor, paging)

    async def edit(self, tx: Tx, actor: Actor, key: str, edit: ResourceEdit) -> ResourceT:
        item = await self._to_change(tx, actor, key)
        changes = {name: value for name, value in edit if name in edit.model_fields_set}
        edited = replace(item, **changes)
        if edited != item:
            await users.require_may_bind(tx, actor, edited.org_unit_id)
            await self.table.change(tx, key, changes)
            await self._announce(tx, actor, "updated", key, item, edited)
        return edited

    async def remove(self, tx: Tx, actor: Actor, key: str) -> None:
        item = await self._to_change(tx, actor, key)
        await self.table.remove(tx, key)
        await self._announce(tx, actor, "deleted", key, item, None)

    async def _to_change(self, tx: Tx, actor: Actor, key: str) -> ResourceT:
        await lock(tx, f"{self.kind} {key}")
        item = await self.get(tx, actor, key)
        actor.require_role(self.role)
        actor.require_owner(item.org_unit_id)
        return item

    async def _announce(
        self, tx: Tx, actor: Actor, what: str, key: str, before: ResourceT | None, after: ResourceT | None
    ) -> None:
        """The values are what a GET shows, so an MCP server's connection is not among them."""
        name, units = self.table.key.name, [each.org_unit_id for each in (before, after) if each]
        old, new = (
            each.model_dump(exclude={name, "author", "created_at"}) if each else {}
            for each in (before, after)
        )
        data = {name: key} | change(old, new, withheld=_TEXTS)
        await events.record(tx, actor.subject, f"{self.kind}.{what}", None, units[-1], units[0], **data)


skills = Resources(store.skills, "skill", "writer", "There is no skill “{name}”.")


notes = Resources(store.notes, "note", "writer", "There is no note “{name}”.")
most_relevant = store.most_relevant


async def add_note(tx: Tx, actor: Actor, new: NewNote) -> Note:
    return await notes.add(tx, actor, new, id=new_id())


mcp_servers = Resources(store.mcp_servers, "mcp_server", "admin", "There is no MCP server “{name}”.")


async def register_mcp_server(tx: Tx, actor: Actor, new: NewMcpServer) -> McpServer:
    connection = new.model_dump(include=set(McpConnection.model_fields))
    return await mcp_servers.add(
        tx, actor, new, connection=connection, transport="http" if new.url else "stdio"
    )


async def with_connection(tx: Tx, actor: Actor, name: str) -> tuple[McpServer, McpConnection]:
    """For workers alone: the connection may hold keys."""
    return await mcp_servers.get(tx, actor, name), await store.connection(tx, name)
