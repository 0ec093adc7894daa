from datetime import datetime

import sqlalchemy as sa

from domain.access.sign_in import LIFETIMES, PassKind
from domain.access.tokens import Authenticated
from store import schema
from store.access.users import holders, tokens
from store.base import Tx, fetch_first

passes = sa.Table(
    "passes",
    schema.metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    schema.text("kind"),
    sa.Column(
        "token_hash", sa.Text, sa.ForeignKey("tokens.hash", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False, index=True),
)

_c = passes.c
_valid = _c.hash == sa.bindparam("secret"), _c.kind == sa.bindparam("of_kind"), _c.expires_at > sa.func.now()
_holder = holders.join(passes).where(*_valid)


async def add(tx: Tx, kind: PassKind, secret_hash: str, token_id: str) -> datetime | None:
    """Returns when it expires, or None if the token has just been revoked."""
    await tx.execute(sa.delete(passes).where(_c.expires_at < sa.func.now()))
    ends = sa.func.least(sa.func.now() + LIFETIMES[kind], tokens.c.expires_at)
    row = sa.select(sa.literal(secret_hash), sa.literal(kind), tokens.c.hash, ends)
    row = row.where(tokens.c.id == token_id).with_for_update(read=True, key_share=True)
    expires_at: datetime | None = await tx.scalar(
        sa.insert(passes).from_select(list(_c), row).returning(_c.expires_at)
    )
    return expires_at


async def holder(tx: Tx, kind: PassKind, secret_hash: str) -> Authenticated | None:
    return await fetch_first(tx, Authenticated, _holder, secret=secret_hash, of_kind=kind)


async def take(tx: Tx, kind: PassKind, secret_hash: str) -> bool:
    """Deletes it. Of concurrent callers, only one gets True."""
    query = sa.delete(passes).where(*_valid).returning(_c.hash)
    return bool(await tx.scalar(query, {"secret": secret_hash, "of_kind": kind}))
