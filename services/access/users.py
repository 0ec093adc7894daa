from domain.access.actors import UNNAMED, Actor
from domain.access.users import (
    NewOrgUnit,
    NewUser,
    OrgUnit,
    User,
    UserEdit,
    UserWithToken,
    new_token,
    token_hash,
)
from domain.base import new_id
from domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from domain.paging import Page, Paging
from services.access import events
from services.runtime.backend import Tx
from store.access import users


async def authenticate(tx: Tx, token: str) -> Actor:
    if actor := await users.actor_by_token(tx, token_hash(token)):
        return actor
    raise Unauthorized("This token is unknown or was revoked.")


async def actor_named(tx: Tx, subject: str | None) -> Actor:
    """The actor of a workflow. Whoever can reach Temporal is trusted to name one."""
    if subject in (None, UNNAMED.subject):
        return UNNAMED
    if actor := await users.actor_by_subject(tx, str(subject)):
        return actor
    raise Unauthorized("There is no user “{subject}”.", subject=subject)


async def create(tx: Tx, actor: Actor, new: NewUser) -> UserWithToken:
    actor.require_role("admin")
    await require_unit(tx, new.org_unit_id)
    user = await users.add(tx, new)
    if user is None:
        raise Conflict("subject: there already is a user “{subject}”.", subject=new.subject)
    await events.record(tx, actor.subject, "user.created", **new.model_dump())
    return await _with_new_token(tx, user)


async def page(tx: Tx, actor: Actor, paging: Paging) -> Page[User]:
    actor.require_role("admin")
    return await users.page(tx, paging)


async def edit(tx: Tx, actor: Actor, subject: str, edit: UserEdit) -> User:
    user = await _find_as_admin(tx, actor, subject)
    changes = edit.model_dump(exclude_unset=True)
    edited = User.model_validate(user.model_dump() | changes)
    if subject == actor.subject and edited.role != user.role:
        raise Forbidden("Another admin must change your role, so that one is always left.")
    if edited != user:
        await require_unit(tx, edited.org_unit_id)
        await users.change(tx, edited)
        await events.record(tx, actor.subject, "user.updated", subject=subject, **changes)
    return edited


async def issue_token(tx: Tx, actor: Actor, subject: str) -> UserWithToken:
    user = await _find_as_admin(tx, actor, subject)
    await events.record(tx, actor.subject, "user.token_issued", subject=subject)
    return await _with_new_token(tx, user)


async def revoke_tokens(tx: Tx, actor: Actor, subject: str) -> None:
    await _find_as_admin(tx, actor, subject)
    await users.revoke_tokens(tx, subject)
    await events.record(tx, actor.subject, "user.tokens_revoked", subject=subject)


async def ensure_admin(tx: Tx, subject: str, token: str | None = None) -> str:
    """Returns an admin's token, with no access check. Reuses `token` if it is still that admin's."""
    admin = Actor(subject=subject, kind="human", role="admin")
    holder = await users.actor_by_token(tx, token_hash(token or ""))
    if token and holder and holder.subject == subject:
        return token
    user = await users.get(tx, subject)
    if user is None:
        return (await create(tx, admin, NewUser(subject=subject, kind="human", role="admin"))).token
    if user.role != "admin":
        raise Conflict("The user “{subject}” is not an admin.", subject=subject)
    return (await issue_token(tx, admin, subject)).token


async def create_unit(tx: Tx, actor: Actor, new: NewOrgUnit) -> OrgUnit:
    actor.require_role("admin")
    parent = await require_unit(tx, new.parent_id, field="parent_id")
    unit = await users.add_unit(tx, new, [*(parent.lineage if parent else []), new_id()])
    await events.record(tx, actor.subject, "org_unit.created", id=unit.id, **new.model_dump())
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


unit_page = users.unit_page


async def _find_as_admin(tx: Tx, actor: Actor, subject: str) -> User:
    actor.require_role("admin")
    if user := await users.get(tx, subject):
        return user
    raise NotFound("There is no user “{subject}”.", subject=subject)


async def _with_new_token(tx: Tx, user: User) -> UserWithToken:
    token = new_token()
    await users.add_token(tx, user.subject, token_hash(token))
    return UserWithToken(**user.model_dump(), token=token)
