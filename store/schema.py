"""What every feature's tables are made of."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Integer,
    MetaData,
    Text,
    func,
    literal_column,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def text(name: str, *, nullable: bool = False) -> Column[str]:
    return Column(name, Text, nullable=nullable)


def json(name: str, *, nullable: bool = False) -> Column[Any]:
    """JSON, as JSONB would lose the order of keys."""
    return Column(name, JSON(none_as_null=nullable), nullable=nullable)


def counter(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def time(name: str) -> Column[Any]:
    return Column(name, DateTime(timezone=True))


def created(name: str = "created_at") -> Column[Any]:
    return Column(name, DateTime(timezone=True), nullable=False, server_default=func.now())


def seq() -> Column[int]:
    """The order of a list, and its cursor."""
    return Column("seq", BigInteger, Identity(), nullable=False)


def unit() -> Column[str]:
    return Column("org_unit_id", Text, ForeignKey("org_units.id"))


def agent(*, primary_key: bool = False) -> Column[str]:
    return Column("agent_id", Text, ForeignKey("agents.id"), nullable=False, primary_key=primary_key)


def added_json(name: str, empty: str) -> Column[Any]:
    """With the value that earlier rows got, spelled as PostgreSQL reports it."""
    return Column(name, JSON, nullable=False, server_default=literal_column(f"'{empty}'::json"))
