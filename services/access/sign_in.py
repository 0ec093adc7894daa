from domain.access.actors import Actor
from domain.access.sign_in import Link, PassKind, link_path, new_secret
from domain.access.users import token_hash
from domain.errors import Unauthorized
from services.access import users
from services.runtime.backend import Tx
from store.access import sign_in


async def create_link(tx: Tx, token: str, page: str = "/") -> Link:
    await users.authenticate(tx, token)
    code = new_secret()
    expires_at = await sign_in.add(tx, "link", token_hash(code), token_hash(token))
    return Link(path=link_path(code, page), expires_at=expires_at)


async def with_link(tx: Tx, code: str) -> str:
    """Uses the link up, and returns a new session's secret."""
    if hashed_token := await sign_in.take(tx, "link", token_hash(code)):
        return await _open_session(tx, hashed_token)
    raise Unauthorized("This link was already used, or has expired.")


async def with_token(tx: Tx, token: str) -> str:
    """Returns a new session's secret."""
    await users.authenticate(tx, token)
    return await _open_session(tx, token_hash(token))


async def holder(tx: Tx, kind: PassKind, secret: str) -> Actor | None:
    return await sign_in.holder(tx, kind, token_hash(secret))


async def sign_out(tx: Tx, secret: str) -> None:
    await sign_in.take(tx, "session", token_hash(secret))


async def _open_session(tx: Tx, hashed_token: str) -> str:
    secret = new_secret()
    await sign_in.add(tx, "session", token_hash(secret), hashed_token)
    return secret
