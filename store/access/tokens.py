from datetime import datetime

import sqlalchemy as sa

from domain.access.tokens import USE_PRECISION, Authenticated, Token
from domain.base import new_id
from domain.paging import Page, Paging
from store.access.users import holders, is_unexpired, tokens, users
from store.base import Tx, fetch_first, fetch_page

_c = tokens.c
_listed = ~_c.from_provider


async def holder(tx: Tx, token_id: str) -> Authenticated | None:
    return await fetch_first(tx, Authenticated, holders.where(_c.id == token_id))


async def expiry_of(tx: Tx, token_hash: str) -> datetime | None:
    """None unless it has passed."""
    expires_at: datetime | None = await tx.scalar(
        sa.select(_c.expires_at).where(_c.hash == token_hash, ~is_unexpired)
    )
    return expires_at


async def add(
    tx: Tx,
    subject: str,
    token_hash: str,
    name: str | None,
    expires_at: datetime | None,
    *,
    from_provider: bool = False,
) -> str:
    """Returns its id."""
    await tx.execute(sa.delete(tokens).where(_c.subject == subject, ~_listed, ~is_unexpired))
    token_id = new_id()
    values = {"id": token_id, "hash": token_hash, "subject": subject, "name": name}
    await tx.execute(sa.insert(tokens).values(**values, expires_at=expires_at, from_provider=from_provider))
    return token_id


async def record_use(tx: Tx, token_id: str) -> None:
    """Of many requests at once, one writes and none waits."""
    is_due = _c.last_used_at.is_(None) | (_c.last_used_at < sa.func.now() - USE_PRECISION)
    due = sa.select(_c.id).where(_c.id == token_id, is_due).with_for_update(key_share=True, skip_locked=True)
    await tx.execute(sa.update(tokens).where(_c.id.in_(due)).values(last_used_at=sa.func.now()))


async def page(tx: Tx, subject: str, current_id: str, paging: Paging) -> Page[Token]:
    query = sa.select(tokens, (~is_unexpired).label("expired"), (_c.id == current_id).label("current"))
    return await fetch_page(tx, Token, query.where(_c.subject == subject, _listed), _c.seq, paging)


async def count_unexpired(tx: Tx, subject: str) -> int:
    return (
        await tx.scalar(sa.select(sa.func.count()).where(_c.subject == subject, _listed, is_unexpired)) or 0
    )


async def remove(tx: Tx, subject: str, token_id: str | None = None) -> list[dict[str, object]]:
    """One, or all. Their links and sessions go with them. Returns the id and the name of each."""
    query = sa.delete(tokens).where(_c.subject == subject).returning(_c.id, _c.name)
    return [
        row._asdict()
        for row in await tx.execute(query.where(_c.id == token_id) if token_id is not None else query)
    ]


async def is_one_an_admins_for_good(tx: Tx) -> bool:
    lasting = holders.where(users.c.role == "admin", _c.expires_at.is_(None))
    return bool(await tx.scalar(sa.select(lasting.exists())))
