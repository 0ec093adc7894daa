import click

from cli.client import Client
from cli.output import json_option, limit_option, moment, show_table


@click.command()
@click.option("--agent", "agent_id")
@click.option("--type", help="A type, or its beginning.")
@limit_option
@json_option
def events(limit: int, **filters: str | None) -> None:
    """List what has happened, newest first."""
    show_table(
        "events",
        Client().each("/events", "events", limit, **filters),
        {
            "When": lambda event: moment(event["created_at"]),
            "Type": "type",
            "Actor": "actor",
            "Agent": "agent_id",
        },
    )
