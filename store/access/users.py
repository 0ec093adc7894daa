from sqlalchemy import Column, ForeignKey, Table, Text, bindparam, delete, func, select, update
from sqlalchemy.dialects.postgresql import ARRAY, insert

from domain.access.actors import Actor
from domain.access.users import NewOrgUnit, NewUser, OrgUnit, User
from domain.paging import Page, Paging
from store import schema
from store.base import Tx, fetch_first, fetch_one, fetch_page, visible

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
)

tokens = Table(
    "tokens",
    schema.metadata,
    Column("hash", Text, primary_key=True),
    Column("subject", Text, ForeignKey("users.subject"), nullable=False, index=True),
    schema.created(),
)

actors = select(users, func.coalesce(org_units.c.lineage, []).label("lineage")).outerjoin(org_units)
_actor_by_token = actors.join(tokens).where(tokens.c.hash == bindparam("hash"))


async def actor_by_token(tx: Tx, token_hash: str) -> Actor | None:
    return await fetch_first(tx, Actor, _actor_by_token, hash=token_hash)


async def actor_by_subject(tx: Tx, subject: str) -> Actor | None:
    return await fetch_first(tx, Actor, actors.where(users.c.subject == subject))


async def add(tx: Tx, user: NewUser) -> User | None:
    """None if the subject is taken."""
    query = insert(users).values(user.model_dump()).on_conflict_do_nothing().returning(users)
    return await fetch_first(tx, User, query)


async def get(tx: Tx, subject: str) -> User | None:
    return await fetch_first(tx, User, select(users).where(users.c.subject == subject))


async def change(tx: Tx, user: User) -> None:
    values = user.model_dump(include={"role", "org_unit_id"})
    await tx.execute(update(users).where(users.c.subject == user.subject).values(values))


async def page(tx: Tx, paging: Paging) -> Page[User]:
    return await fetch_page(tx, User, select(users), users.c.seq, paging)


async def add_token(tx: Tx, subject: str, token_hash: str) -> None:
    await tx.execute(insert(tokens).values(hash=token_hash, subject=subject))


async def revoke_tokens(tx: Tx, subject: str) -> None:
    await tx.execute(delete(tokens).where(tokens.c.subject == subject))


async def add_unit(tx: Tx, unit: NewOrgUnit, lineage: list[str]) -> OrgUnit:
    query = insert(org_units).values(**unit.model_dump(), id=lineage[-1], lineage=lineage)
    return await fetch_one(tx, OrgUnit, query.returning(org_units))


async def get_unit(tx: Tx, unit_id: str) -> OrgUnit | None:
    return await fetch_first(tx, OrgUnit, select(org_units).where(org_units.c.id == unit_id))


async def unit_page(tx: Tx, actor: Actor, paging: Paging) -> Page[OrgUnit]:
    query = select(org_units).where(visible(org_units.c.id, actor))
    return await fetch_page(tx, OrgUnit, query, org_units.c.seq, paging)
