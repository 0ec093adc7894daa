"""The commands of the embedded stack. They import lazily, so that the CLI starts fast."""

import os
from pathlib import Path

import click

from services.runtime import paths

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The embedded stack's folder. Default: EVALUABLE_DATA_DIR, else the user's data folder.",
)


@click.command()
@data_dir_option
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the last one, 8700, or any free one.")
def up(data_dir: Path | None, port: int | None) -> None:
    """Run PostgreSQL, Temporal, a worker and the API on this machine, until Ctrl-C."""
    from stack import up as stack

    stack.up(data_dir or paths.data_dir(), port)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path, data_dir: Path | None) -> None:
    """Write the whole database to a new FILE: that of --data-dir, DATABASE_URL or the default stack."""
    import asyncio

    from stack import backup as backups

    database, label = _database(data_dir)
    asyncio.run(backups.backup(database, file))
    click.echo(f"Backed up {label} to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
def restore(file: Path, data_dir: Path | None) -> None:
    """Load a backup into an empty database: that of --data-dir, DATABASE_URL or the default stack."""
    import asyncio

    from stack import backup as backups

    database, label = _database(data_dir)
    asyncio.run(backups.restore(file, database))
    click.echo(f"Restored {file} into {label}.")


def _database(data_dir: Path | None) -> tuple[str | Path, str]:
    if not data_dir and (url := os.environ.get("DATABASE_URL")):
        return url, "the database at DATABASE_URL"
    folder = data_dir or paths.data_dir()
    return folder, str(folder)
