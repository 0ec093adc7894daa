"""A stopped stack's data folder, saved as files for the repository and laid out again."""

import asyncio
import json
import lzma
import sqlite3
import subprocess
from contextlib import closing

from stack.postgres import running_postgres
from stack.programs import program

DUMP, TEMPORAL, FILES = "postgres.sql", "temporal.db.xz", "files.json"


async def save(data_dir, release):
    async with running_postgres(data_dir) as server:
        # So that the sign-in is still good on any later day.
        await psql(server.url, "--command=UPDATE passes SET expires_at = '3000-01-01'")
        dump = await _client("pg_dump", server.url, "--no-owner", "--no-acl", "--restrict-key=fixed")
    (release / DUMP).write_text(dump)
    (release / TEMPORAL).write_bytes(lzma.compress(_compacted(data_dir / "temporal/temporal.db"), preset=9))
    (release / FILES).write_text(json.dumps(_small_files(data_dir), indent=1) + "\n")


async def lay(release, data_dir):
    async with running_postgres(data_dir) as server:
        await psql(server.url, "--single-transaction", f"--file={release / DUMP}")
    for name, text in json.loads((release / FILES).read_text()).items():
        (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (data_dir / name).write_text(text)
    (data_dir / "temporal/temporal.db").write_bytes(lzma.decompress((release / TEMPORAL).read_bytes()))


async def psql(url, *arguments):
    return await _client("psql", url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--csv", "-t", *arguments)


async def _client(name, url, *arguments):
    command = [(await program("postgres")).with_name(name), f"--dbname={url}", *arguments]
    return await asyncio.to_thread(subprocess.check_output, command, text=True)


def _small_files(data_dir):
    """The runs' folders, and what `up` remembers but for its ports."""
    paths = [data_dir / "temporal/started", *sorted((data_dir / "scratch").rglob("*"))]
    files = {str(path.relative_to(data_dir)): path.read_text() for path in paths if path.is_file()}
    remembered = json.loads((data_dir / "stack.json").read_text())
    portless = {key: None if key.endswith("_port") else value for key, value in remembered.items()}
    return files | {"stack.json": json.dumps(portless)}


def _compacted(file):
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        # A server would try to join the one that recorded this, at its old ports.
        database.execute("DELETE FROM cluster_membership")
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return file.read_bytes()
