import click

from cli.agents.agents import create_agent, show_agent
from cli.client import Client, given, path
from cli.options import json_option, model_options
from cli.output import show_table


@click.command()
@json_option
def templates() -> None:
    """List the templates that an agent can be made from."""
    columns = {"Id": "slug", "Name": "name", "Purpose": "description"}
    show_table("builtins", Client().get("/agents/builtins")["builtins"], columns)


@click.command("from-template")
@click.argument("template")
@click.option("--name", help="Default: the template's.")
@click.option("--id", help="Default: made from the name.")
@model_options
@click.option("--org-unit", "org_unit_id")
@json_option
def from_template(template: str, **options: str | None) -> None:
    """Create an agent, with a small model-written suite, from a TEMPLATE."""
    create_agent(given(**options), path("agents", "builtins", template))


@click.command()
@click.argument("agent_id")
@json_option
def reset(agent_id: str) -> None:
    """Go back to the template's purpose, definition and sandbox profile, in a new version."""
    show_agent(Client().post(path("agents", agent_id, "reset")))


COMMANDS = [templates, from_template, reset]
