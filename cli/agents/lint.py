import click

from cli.client import Client, path
from cli.output import json_option, show


@click.command()
@click.argument("agent_id")
@json_option
def lint(agent_id: str) -> None:
    """Give advice on an agent's definition."""
    found = Client().get(path("agents", agent_id, "lint"))
    show(found, "\n".join(f"{each['field']}: {each['message']}" for each in found["advice"]) or "No advice.")


COMMANDS = [lint]
