"""Migrations. `python -m store.migrate MESSAGE` writes the next from the difference to DATABASE_URL."""

import asyncio
import os
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, text

import store
from store import schema
from store.base import Tx, create_engine, lock

# Alembic is imported where it is used: the API and the workers import this module, and never migrate.
if TYPE_CHECKING:
    from alembic.config import Config

_SCRIPTS = Path(__file__).parent / "migrations"
_REVISIONS = sorted(file.name.partition("_")[0] for file in _SCRIPTS.glob("versions/[0-9]*.py"))


@cache
def all_tables() -> MetaData:
    for module in pkgutil.walk_packages(store.__path__, "store."):
        import_module(module.name)
    return schema.metadata


async def run_alembic(url: str, action: Callable[["Config"], object]) -> None:
    from alembic.config import Config

    def run(connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
        action(config)

    engine = create_engine(url)
    try:
        async with engine.begin() as tx:
            await lock(tx, "migrations")
            await tx.run_sync(run)
    finally:
        await engine.dispose()


async def migrate(url: str) -> None:
    from alembic import command

    await run_alembic(url, lambda config: command.upgrade(config, "head"))


async def is_migrated(tx: Tx) -> bool:
    """Also true of a newer schema, so that old processes keep running during an upgrade."""
    if not await tx.scalar(text("SELECT to_regclass('alembic_version') IS NOT NULL")):
        return False
    stored = await tx.scalar(text("SELECT version_num FROM alembic_version"))
    return stored is not None and stored not in _REVISIONS[:-1]


def _write_revision(config: "Config") -> None:
    from alembic import command

    all_tables()
    command.upgrade(config, "head")
    number = int(_REVISIONS[-1]) + 1
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")


if __name__ == "__main__":
    asyncio.run(run_alembic(os.environ["DATABASE_URL"], _write_revision))
