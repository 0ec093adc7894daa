from collections.abc import Mapping

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Table,
    Text,
    bindparam,
    false,
    func,
    select,
    text,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from domain.access.actors import Actor
from domain.access.claims import Claims
from domain.access.tokens import USE_PRECISION, Authenticated
from domain.access.users import NewOrgUnit, NewUser, OrgUnit, User
from domain.paging import Page, Paging
from store import schema
from store.base import Tx, fetch_all, fetch_first, fetch_one, fetch_page, lock, visible

org_units = Table(
    "org_units",
    schema.metadata,
    Column("id", Text, primary_key=True),
    schema.seq(),
    schema.text("name"),
    Column("parent_id", Text, ForeignKey("org_units.id")),
    Column("lineage", ARRAY(Text), nullable=False),
    schema.created(),
)

users = Table(
    "users",
    schema.metadata,
    Column("subject", Text, primary_key=True),
    schema.seq(),
    schema.text("kind"),
    schema.text("role"),
    schema.unit(),
    schema.created(),
    Column("active", Boolean, nullable=False, server_default=true()),
    schema.text("issuer", nullable=True),
    Column("identity", Text, unique=True),
)

tokens = Table(
    "tokens",
    schema.metadata,
    Column("hash", Text, primary_key=True),
    Column("subject", Text, ForeignKey("users.subject"), nullable=False, index=True),
    schema.created(),
    Column("id", Text, nullable=False, unique=True, server_default=text("(gen_random_uuid())::text")),
    schema.seq(),
    schema.text("name", nullable=True),
    Column("from_provider", Boolean, nullable=False, server_default=false()),
    schema.time("last_used_at"),
    schema.time("expires_at"),
)

_actors = select(users, func.coalesce(org_units.c.lineage, []).label("lineage")).outerjoin_from(
    users, org_units
)
is_unexpired = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > func.now())
holders = (
    _actors.join(tokens)
    .add_columns(
        tokens.c.id.label("token_id"),
        tokens.c.expires_at,
        tokens.c.from_provider,
        (tokens.c.last_used_at >= func.now() - USE_PRECISION).is_(True).label("is_use_recorded"),
    )
    .where(users.c.active, is_unexpired)
)
"""Every request, link, session and stream is let in by this one query."""
_actor_by_token = holders.where(tokens.c.hash == bindparam("hash"))


async def actor_by_token(tx: Tx, token_hash: str) -> Authenticated | None:
    return await fetch_first(tx, Authenticated, _actor_by_token, hash=token_hash)


async def actor_by_subject(tx: Tx, subject: str) -> Actor | None:
    return await fetch_first(tx, Actor, _actors.where(users.c.subject == subject))


async def lock_all(tx: Tx) -> None:
    await lock(tx, "users and tokens")


async def add(tx: Tx, user: NewUser, claims: Claims | None) -> User | None:
    """None if the subject is taken."""
    values = user.model_dump() | ({"issuer": claims.issuer, "identity": claims.identity} if claims else {})
    return await fetch_first(tx, User, insert(users).values(values).on_conflict_do_nothing().returning(users))


async def get(tx: Tx, subject: str) -> User | None:
    return await fetch_first(tx, User, select(users).where(users.c.subject == subject))


async def with_identity(tx: Tx, identity: str) -> User | None:
    return await fetch_first(tx, User, select(users).where(users.c.identity == identity))


async def is_taken(tx: Tx, subject: str) -> bool:
    """In any letter case, so that "Admin" cannot pass for "admin"."""
    return bool(await tx.scalar(select(func.count()).where(func.lower(users.c.subject) == subject.lower())))


async def change(tx: Tx, subject: str, values: Mapping[str, object]) -> User:
    query = update(users).where(users.c.subject == subject).values(**values)
    return await fetch_one(tx, User, query.returning(users))


async def page(tx: Tx, paging: Paging) -> Page[User]:
    return await fetch_page(tx, User, select(users), users.c.seq, paging)


async def add_unit(tx: Tx, unit: NewOrgUnit, lineage: list[str]) -> OrgUnit:
    query = insert(org_units).values(**unit.model_dump(), id=lineage[-1], lineage=lineage)
    return await fetch_one(tx, OrgUnit, query.returning(org_units))


async def get_unit(tx: Tx, unit_id: str) -> OrgUnit | None:
    return await fetch_first(tx, OrgUnit, select(org_units).where(org_units.c.id == unit_id))


async def unit_page(tx: Tx, actor: Actor, paging: Paging) -> Page[OrgUnit]:
    query = select(org_units).where(visible(org_units.c.id, actor))
    return await fetch_page(tx, OrgUnit, query, org_units.c.seq, paging)


async def all_units(tx: Tx, actor: Actor) -> list[OrgUnit]:
    return await fetch_all(tx, OrgUnit, select(org_units).where(visible(org_units.c.id, actor)))


async def units_called(tx: Tx, id_or_name: str) -> list[str]:
    is_called = (org_units.c.id == id_or_name) | (org_units.c.name == id_or_name)
    return list(await tx.scalars(select(org_units.c.id).where(is_called)))
