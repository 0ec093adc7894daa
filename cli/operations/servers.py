"""A deployment's processes and checks. They read DATABASE_URL and Temporal's own TEMPORAL_* settings."""

import sys

import click

from cli.options import json_option
from cli.output import ExitStatus, show_table
from domain.errors import Invalid


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=8700, show_default=True)
def api(host: str, port: int) -> None:
    """Serve the HTTP API."""
    from api.server import serve
    from services.runtime import logs, tracing
    from services.runtime.settings import read_settings

    read_settings().require_database_url()
    logs.configure()
    tracing.configure("evaluable-api")
    serve(host, port)


@click.command()
@click.option("--metrics", metavar="IP:PORT", help="Serve Prometheus metrics there, without sign-in.")
def worker(metrics: str | None) -> None:
    """Run workflows and activities."""
    import uvloop

    from activities.llm.config import load_providers
    from services.runtime import logs, tracing
    from worker.main import serve

    logs.configure(name for provider in load_providers().values() for name in provider.secret_variables)
    tracing.configure("evaluable-worker")
    _configure_temporal_runtime(metrics)
    uvloop.run(serve())


@click.command()
@click.option("--database-url", envvar="DATABASE_URL", required=True, show_envvar=True)
def migrate(database_url: str) -> None:
    """Bring the database's schema up to date."""
    import asyncio

    from services.runtime.backend import naming_database_outages
    from store.migrate import migrate

    with naming_database_outages():
        asyncio.run(migrate(database_url))
    click.echo("The database is up to date.")


@click.command("create-admin")
@click.argument("subject")
def create_admin(subject: str) -> None:
    """Print a new token for the admin SUBJECT, who is created if need be. It needs only DATABASE_URL."""
    import asyncio

    from pydantic import ValidationError

    from domain.errors import invalid_fields
    from services.access import tokens
    from services.runtime import readiness
    from services.runtime.backend import Backend

    async def issue() -> str:
        async with Backend.connect() as backend:
            await readiness.check_database(backend)
            async with backend.transaction() as tx:
                return await tokens.ensure_admin(tx, subject)

    try:
        click.echo(asyncio.run(issue()))
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


@click.command()
@json_option
def doctor() -> None:
    """Check all that this machine's settings lead to, and say what to mend.

    Exits with 1 if a check fails. It changes nothing, and spends no tokens.
    """
    import asyncio

    from cli.operations.diagnostics import examine

    findings = asyncio.run(examine())
    show_table("checks", findings, {"Check": "check", "Status": "status", "Detail": "detail"})
    if any(finding["status"] == "failed" for finding in findings):
        sys.exit(ExitStatus.GATE_FAILED)


def _configure_temporal_runtime(metrics_address: str | None) -> None:
    """Forwards the SDK core's log to ours, which it would otherwise bypass along with our filter."""
    import logging

    from temporalio import runtime

    forwarded = runtime.LogForwardingConfig(logger=logging.getLogger("temporalio.core"))
    exporter = metrics_address and runtime.PrometheusConfig(
        metrics_address, counters_total_suffix=True, unit_suffix=True, durations_as_seconds=True
    )
    telemetry = runtime.TelemetryConfig(
        logging=runtime.LoggingConfig(runtime.LoggingConfig.default.filter, forwarded),
        metrics=exporter or None,
    )
    try:
        runtime.Runtime.set_default(runtime.Runtime(telemetry=telemetry))
    except ValueError as error:
        raise Invalid("--metrics: {cause}", cause=error) from None
