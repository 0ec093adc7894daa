"""Migrations. `python -m store.migrate MESSAGE` writes the next from the difference to DATABASE_URL."""

import asyncio
import os
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, text

import store
from store import schema
from store.base import Tx, create_engine, lock

_SCRIPTS = Path(__file__).parent / "migrations"


@cache
def all_tables() -> MetaData:
    for module in pkgutil.walk_packages(store.__path__, "store."):
        import_module(module.name)
    return schema.metadata


async def run_alembic(url: str, action: Callable[[Config], object]) -> None:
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
    await run_alembic(url, lambda config: command.upgrade(config, "head"))


async def is_migrated(tx: Tx) -> bool:
    """Also true of a newer schema, so that old processes keep running during an upgrade."""
    if not await tx.scalar(text("SELECT to_regclass('alembic_version') IS NOT NULL")):
        return False
    stored = await tx.scalar(text("SELECT version_num FROM alembic_version"))
    earlier = [script.revision for script in ScriptDirectory(_SCRIPTS).walk_revisions()][1:]
    return stored is not None and stored not in earlier


def _write_revision(config: Config) -> None:
    command.upgrade(config, "head")
    number = len(list(ScriptDirectory(_SCRIPTS).walk_revisions())) + 1
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")


if __name__ == "__main__":
    asyncio.run(run_alembic(os.environ["DATABASE_URL"], _write_revision))
