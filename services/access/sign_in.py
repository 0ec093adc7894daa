"""Each way of signing in returns a new session's secret."""

from datetime import UTC, datetime

from domain.access.actors import Role
from domain.access.claims import Claims
from domain.access.sign_in import PROVIDER_SESSION, Link, PassKind, link_path, new_secret
from domain.access.tokens import Authenticated
from domain.access.users import NewUser, User, token_hash
from domain.errors import Conflict, Forbidden, Unauthorized
from services.access import events, users
from services.runtime.backend import Backend, Tx
from store.access import sign_in, tokens
from store.access import users as stored


async def create_link(tx: Tx, actor: Authenticated, page: str = "/") -> Link:
    code, expires_at = await _add(tx, "link", actor.token_id)
    return Link(path=link_path(code, page), expires_at=expires_at)


async def with_link(tx: Tx, code: str) -> str:
    invited = await sign_in.holder(tx, "link", token_hash(code))
    if invited and await sign_in.take(tx, "link", token_hash(code)):
        return await _open_session(tx, invited.token_id)
    raise Unauthorized("This link was already used, or has expired.")


async def with_token(tx: Tx, token: str) -> str:
    return await _open_session(tx, (await users.authenticate(tx, token)).token_id)


async def with_claims(backend: Backend, claims: Claims) -> str:
    try:
        role, unit = claims.grant(backend.settings.oidc_roles, backend.settings.oidc_units)
    except Forbidden:
        # This is how we learn that the provider has taken their access away.
        async with backend.transaction() as tx:
            await stored.lock_all(tx)
            if user := await stored.with_identity(tx, claims.identity):
                await users.revoke_tokens(tx, user.subject, user.subject)
        raise
    async with backend.transaction() as tx:
        await stored.lock_all(tx)
        user = await _user_as_claimed(tx, claims, role, await _unit_id(tx, unit))
        ends = datetime.now(UTC) + PROVIDER_SESSION
        token_id = await tokens.add(
            tx, user.subject, token_hash(new_secret()), None, ends, from_provider=True
        )
        await events.record(tx, user.subject, "user.signed_in", subject=user.subject, issuer=claims.issuer)
        return await _open_session(tx, token_id)


async def invited(tx: Tx, code: str) -> Authenticated | None:
    return await sign_in.holder(tx, "link", token_hash(code))


async def signed_in(tx: Tx, secret: str) -> Authenticated | None:
    actor = await sign_in.holder(tx, "session", token_hash(secret))
    return actor and await users.with_use_recorded(tx, actor)


async def sign_out(tx: Tx, secret: str) -> None:
    await sign_in.take(tx, "session", token_hash(secret))


async def _user_as_claimed(tx: Tx, claims: Claims, role: Role, unit_id: str | None) -> User:
    if user := await stored.with_identity(tx, claims.identity):
        user.require_active()
        return await users.update(tx, user.subject, user, {"role": role, "org_unit_id": unit_id})
    wanted, other = claims.subjects
    subject = other if await stored.is_taken(tx, wanted) else wanted
    new = NewUser(subject=subject, kind="human", role=role, org_unit_id=unit_id)
    return await users.add(tx, subject, new, claims)


async def _unit_id(tx: Tx, id_or_name: str) -> str | None:
    if not id_or_name:
        return None
    if len(found := await stored.units_called(tx, id_or_name)) == 1:
        return found[0]
    raise Conflict(
        "Your org unit is set as “{unit}”, which is not the id or the name of exactly one. Tell an admin.",
        unit=id_or_name,
    )


async def _open_session(tx: Tx, token_id: str) -> str:
    return (await _add(tx, "session", token_id))[0]


async def _add(tx: Tx, kind: PassKind, token_id: str) -> tuple[str, datetime]:
    secret = new_secret()
    if expires_at := await sign_in.add(tx, kind, token_hash(secret), token_id):
        return secret, expires_at
    raise users.revoked()
