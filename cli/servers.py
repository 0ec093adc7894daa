"""The processes of a deployment. They read DATABASE_URL and Temporal's own TEMPORAL_* settings."""

import click


def _log_to_stderr() -> None:
    import logging

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("httpx2").setLevel(logging.WARNING)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=8700, show_default=True)
def api(host: str, port: int) -> None:
    """Serve the HTTP API."""
    from api.app import serve

    _log_to_stderr()
    serve(host, port)


@click.command()
def worker() -> None:
    """Run workflows and activities."""
    import uvloop

    from worker.main import serve

    _log_to_stderr()
    uvloop.run(serve())


@click.command()
@click.option("--database-url", envvar="DATABASE_URL", required=True, show_envvar=True)
def migrate(database_url: str) -> None:
    """Bring the database's schema up to date."""
    import asyncio

    from services.backend import naming_database_outages
    from store.migrate import migrate

    with naming_database_outages():
        asyncio.run(migrate(database_url))
    click.echo("The database is up to date.")
