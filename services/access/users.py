"""Who is calling; users; and the org tree."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from domain.access.actors import UNNAMED, Actor
from domain.access.claims import Claims
from domain.access.events import change
from domain.access.tokens import Authenticated, expired
from domain.access.users import NewOrgUnit, NewUser, OrgUnit, User, UserEdit, token_hash
from domain.base import new_id
from domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from domain.paging import Page, Paging
from services.access import events
from services.runtime.backend import Tx
from store.access import tokens, users


async def authenticate(tx: Tx, token: str) -> Authenticated:
    if actor := await users.actor_by_token(tx, token_hash(token)):
        return await with_use_recorded(tx, actor)
    expired_at = await tokens.expiry_of(tx, token_hash(token))
    raise expired(expired_at) if expired_at else revoked()


def revoked() -> Unauthorized:
    return Unauthorized("This token is unknown or was revoked.")


async def with_use_recorded(tx: Tx, actor: Authenticated) -> Authenticated:
    if not actor.is_use_recorded:
        await tokens.record_use(tx, actor.token_id)
    return actor


async def actor_named(tx: Tx, subject: str | None) -> Actor:
    """The actor of a workflow. Whoever can reach Temporal is trusted to name one."""
    if subject and (user := await users.get(tx, subject)):
        user.require_active()
    return await author_named(tx, subject)


async def author_named(tx: Tx, subject: str | None) -> Actor:
    """To read as the author of a record would, even one who has been deactivated since."""
    if subject in (None, UNNAMED.subject):
        return UNNAMED
    if actor := await users.actor_by_subject(tx, str(subject)):
        return actor
    raise Unauthorized("There is no user “{subject}”.", subject=subject)


async def page(tx: Tx, actor: Actor, paging: Paging) -> Page[User]:
    actor.require_role("admin")
    return await users.page(tx, paging)


async def get(tx: Tx, actor: Actor, subject: str) -> User:
    if subject != actor.subject:
        actor.require_role("admin")
    if user := await users.get(tx, subject):
        return user
    raise NotFound("There is no user “{subject}”.", subject=subject)


async def edit(tx: Tx, actor: Authenticated, subject: str, edit: UserEdit) -> User:
    (await take_turn(tx, actor)).require_role("admin")
    user = await get(tx, actor, subject)
    changes = user.differing(edit.model_dump(exclude_unset=True))
    if subject == actor.subject and changes.keys() & {"role", "active"}:
        raise Forbidden("Another admin must change your role or deactivate you, so that one is always left.")
    if user.issuer and changes.keys() & {"role", "org_unit_id"}:
        raise Conflict("The identity provider gives this user their role and org unit. Change them there.")
    await require_unit(tx, edit.org_unit_id)
    async with keeping_an_admin(tx):
        return await update(tx, actor.subject, user, changes)


async def take_turn(tx: Tx, actor: Authenticated) -> Authenticated:
    """Users and tokens change one request at a time. Returns the actor as they are once it is their turn.

    Otherwise two admins could demote each other, and a token could make another while all are being revoked.
    """
    await users.lock_all(tx)
    if still := await tokens.holder(tx, actor.token_id):
        return still
    raise revoked()


@asynccontextmanager
async def keeping_an_admin(tx: Tx) -> AsyncIterator[None]:
    """A token that expires, or a provider's claim, can end with nobody left to renew it."""
    was_one = await tokens.is_one_an_admins_for_good(tx)
    yield
    if was_one and not await tokens.is_one_an_admins_for_good(tx):
        raise Conflict(
            "This would leave no admin with a token that never expires. Make another one first.",
            code="last_admin",
        )


async def add(tx: Tx, by: str, new: NewUser, claims: Claims | None = None) -> User:
    """With no access check, as `update` and `revoke_tokens`."""
    await require_unit(tx, new.org_unit_id)
    user = await users.add(tx, new, claims)
    if user is None:
        raise Conflict("subject: there already is a user “{subject}”.", subject=new.subject)
    after = user.model_dump(include={"kind", "role", "org_unit_id", "issuer"})
    await events.record(tx, by, "user.created", **new.model_dump(), **change({}, after))
    return user


async def update(tx: Tx, by: str, user: User, values: Mapping[str, object]) -> User:
    if not (after := user.differing(values)):
        return user
    changed = await users.change(tx, user.subject, after)
    data = after | change(dict(user), dict(changed))
    await events.record(tx, by, "user.updated", subject=user.subject, **data)
    if not changed.active:
        # So that activating them again revives nothing.
        await revoke_tokens(tx, by, user.subject)
    return changed


async def revoke_tokens(tx: Tx, by: str, subject: str) -> None:
    if removed := await tokens.remove(tx, subject):
        data = change({"tokens": [each["id"] for each in removed]}, {})
        await events.record(tx, by, "user.tokens_revoked", subject=subject, **data)


async def create_unit(tx: Tx, actor: Actor, new: NewOrgUnit) -> OrgUnit:
    actor.require_role("admin")
    parent = await require_unit(tx, new.parent_id, field="parent_id")
    unit = await users.add_unit(tx, new, [*(parent.lineage if parent else []), new_id()])
    fields = new.model_dump()
    await events.record(tx, actor.subject, "org_unit.created", id=unit.id, **fields, **change({}, fields))
    return unit


async def require_unit(tx: Tx, unit_id: str | None, field: str = "org_unit_id") -> OrgUnit | None:
    if unit_id is None:
        return None
    if unit := await users.get_unit(tx, unit_id):
        return unit
    raise Invalid("{field}: there is no org unit “{id}”.", field=field, id=unit_id)


async def require_may_bind(tx: Tx, actor: Actor, unit_id: str | None) -> None:
    """Only an admin may assign something to a unit other than their own, or to none."""
    actor.require_owner(unit_id)
    await require_unit(tx, unit_id)


async def unit_paths(tx: Tx, actor: Actor) -> dict[str, str]:
    """Each unit that the actor sees, by id, as "Parent / Child" and in the tree's order."""
    units = {unit.id: unit for unit in await users.all_units(tx, actor)}
    paths = {key: [units[each].name for each in unit.lineage] for key, unit in units.items()}
    return {key: " / ".join(paths[key]) for key in sorted(paths, key=paths.__getitem__)}


unit_page = users.unit_page
