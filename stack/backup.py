"""Backup and restore. Only PostgreSQL is saved: the reconciler deals with the missing workflows."""

import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import asyncpg

from domain.errors import Conflict, NotFound, Unavailable
from stack import postgres
from stack.locks import hold_data_dir
from stack.programs import program
from stack.supervisor import environment_without, run_to_end

# A database's URL, or the data folder of an embedded stack.
Database = str | Path


async def backup(database: Database, file: Path) -> None:
    if file.exists():
        raise Conflict("{file} already exists. Choose another name.", file=file)
    if not file.parent.is_dir():
        raise NotFound("There is no folder {folder}.", folder=file.parent)
    if isinstance(database, Path) and not postgres.cluster_folder(database).exists():
        raise NotFound("{folder} holds no Evaluable data.", folder=database)
    async with _reachable(database, share=True) as url:
        if "agents" not in await _tables(url):
            raise NotFound("This database holds no Evaluable data.")
        # Dump to a temporary file and rename it, so that a failure leaves no partial backup.
        with tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as temporary:
            partial = Path(temporary, "dump")
            await _run("pg_dump", url, "--format=custom", f"--file={partial}")
            partial.chmod(0o600)
            partial.rename(file)


async def restore(file: Path, database: Database) -> None:
    async with _reachable(database, share=False) as url:
        if await _tables(url):
            raise Conflict("The database is not empty. Restore into a new data folder or an empty database.")
        await _run("pg_restore", url, "--single-transaction", "--no-owner", "--no-acl", file.resolve())


@asynccontextmanager
async def _reachable(database: Database, *, share: bool) -> AsyncIterator[str]:
    if isinstance(database, str):
        yield database
    elif share and await postgres.answers(database.resolve()):
        yield postgres.database_url(database.resolve())
    else:
        with hold_data_dir(database):
            async with postgres.running_postgres(database) as server:
                yield server.url


async def _tables(url: str) -> list[str]:
    try:
        connection = await asyncpg.connect(url, timeout=10)
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        raise Unavailable("Cannot reach the database: {cause}", cause=error) from error
    try:
        return [row[0] for row in await connection.fetch("SELECT relname FROM pg_stat_user_tables")]
    finally:
        await connection.close()


async def _run(name: str, url: str, *arguments: str | Path) -> None:
    environment = environment_without()
    # Keep the password off the command line, which every user of the machine can read.
    if password := urlsplit(url).password:
        environment["PGPASSWORD"] = unquote(password)
        url = url.replace(f":{password}@", "@", 1)
    if parameter := re.search(r"(?<=[?&])password=([^&]*)&?", url):
        environment["PGPASSWORD"] = unquote(parameter[1])
        url = url.replace(parameter[0], "", 1).rstrip("?&")
    command = (await program(name), "--no-password", f"--dbname={url}", *arguments)
    await run_to_end(name, *command, environment=environment)
