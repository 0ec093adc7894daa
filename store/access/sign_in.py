from datetime import datetime

from sqlalchemy import Column, DateTime, ForeignKey, Table, Text, bindparam, delete, func, insert

from domain.access.actors import Actor
from domain.access.sign_in import LIFETIMES, PassKind
from store import schema
from store.access.users import actors, tokens
from store.base import Tx, fetch_first

passes = Table(
    "passes",
    schema.metadata,
    Column("hash", Text, primary_key=True),
    schema.text("kind"),
    Column("token_hash", Text, ForeignKey("tokens.hash", ondelete="CASCADE"), nullable=False, index=True),
    Column("expires_at", DateTime(timezone=True), nullable=False, index=True),
)

_c = passes.c
_valid = (_c.hash == bindparam("secret")) & (_c.kind == bindparam("of_kind")) & (_c.expires_at > func.now())
_holder = actors.join(tokens).join(passes).where(_valid)


async def add(tx: Tx, kind: PassKind, secret_hash: str, token_hash: str) -> datetime:
    """Returns when it expires."""
    await tx.execute(delete(passes).where(_c.expires_at < func.now()))
    query = insert(passes).values(
        hash=secret_hash, kind=kind, token_hash=token_hash, expires_at=func.now() + LIFETIMES[kind]
    )
    expires_at: datetime = (await tx.execute(query.returning(_c.expires_at))).scalar_one()
    return expires_at


async def holder(tx: Tx, kind: PassKind, secret_hash: str) -> Actor | None:
    return await fetch_first(tx, Actor, _holder, secret=secret_hash, of_kind=kind)


async def take(tx: Tx, kind: PassKind, secret_hash: str) -> str | None:
    """Deletes it and returns its token's hash. Of concurrent callers, only one gets the hash."""
    query = delete(passes).where(_valid).returning(_c.token_hash)
    return (await tx.scalars(query, {"secret": secret_hash, "of_kind": kind})).first()
