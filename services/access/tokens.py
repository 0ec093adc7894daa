"""Users make and revoke their own tokens, and admins anyone's."""

from datetime import UTC, datetime

from domain.access.events import change
from domain.access.tokens import (
    MOST_TOKENS,
    Authenticated,
    NewToken,
    NewUserWithToken,
    Token,
    UserWithToken,
    expiry,
)
from domain.access.users import NewUser, User, new_token, token_hash
from domain.errors import Conflict, NotFound
from domain.paging import Page, Paging
from services.access import events, users
from services.runtime.backend import Tx
from store.access import tokens
from store.access import users as stored


async def page(tx: Tx, actor: Authenticated, subject: str, paging: Paging) -> Page[Token]:
    await users.get(tx, actor, subject)
    return await tokens.page(tx, subject, actor.token_id, paging)


async def issue(tx: Tx, actor: Authenticated, subject: str, new: NewToken) -> UserWithToken:
    user = await users.get(tx, await users.take_turn(tx, actor), subject)
    user.require_active()
    if await tokens.count_unexpired(tx, subject) >= MOST_TOKENS:
        raise Conflict("A user has at most {limit} tokens. Revoke one first.", limit=MOST_TOKENS)
    return await _issue(tx, actor.subject, user, new.name, expiry(new, user, actor, datetime.now(UTC)))


async def issue_to_new_user(tx: Tx, actor: Authenticated, new: NewUserWithToken) -> UserWithToken:
    (await users.take_turn(tx, actor)).require_role("admin")
    await users.add(tx, actor.subject, NewUser(**new.model_dump(exclude={"expires_in_days"})))
    return await issue(tx, actor, new.subject, NewToken(expires_in_days=new.expires_in_days))


async def revoke(tx: Tx, actor: Authenticated, subject: str, token_id: str) -> None:
    await users.get(tx, await users.take_turn(tx, actor), subject)
    async with users.keeping_an_admin(tx):
        removed = await tokens.remove(tx, subject, token_id)
    if not removed:
        raise NotFound("“{subject}” has no token {id}.", subject=subject, id=token_id)
    await events.record(tx, actor.subject, "user.token_revoked", subject=subject, **change(removed[0], {}))


async def revoke_all(tx: Tx, actor: Authenticated, subject: str) -> None:
    await users.get(tx, await users.take_turn(tx, actor), subject)
    async with users.keeping_an_admin(tx):
        await users.revoke_tokens(tx, actor.subject, subject)


async def ensure_admin(tx: Tx, subject: str, token: str | None = None) -> str:
    """Returns an admin's token, with no access check. Reuses `token` if it is still that admin's."""
    new = NewUser(subject=subject, kind="human", role="admin")
    await stored.lock_all(tx)
    holder = await stored.actor_by_token(tx, token_hash(token or ""))
    if token and holder and holder.subject == subject:
        return token
    user = await stored.get(tx, subject) or await users.add(tx, subject, new)
    if user.issuer:
        raise Conflict("“{subject}” is a user of the identity provider. Give another name.", subject=subject)
    if user.role != "admin":
        raise Conflict("The user “{subject}” is not an admin.", subject=subject)
    user = await users.update(tx, subject, user, {"active": True})
    return (await _issue(tx, subject, user, None, None)).token


async def _issue(tx: Tx, by: str, user: User, name: str | None, expires_at: datetime | None) -> UserWithToken:
    token_id = await tokens.add(tx, user.subject, token_hash(token := new_token()), name, expires_at)
    issued = change({}, {"id": token_id, "name": name, "expires_at": expires_at})
    await events.record(tx, by, "user.token_issued", subject=user.subject, **issued)
    return UserWithToken(**user.model_dump(), token=token, token_id=token_id, expires_at=expires_at)
