import click

from cli.catalog import catalog_group, pairs, unit_option
from cli.client import Client, given
from cli.output import json_option, show

mcp_server = catalog_group(
    "mcp-server",
    "MCP servers whose tools agents may call.",
    "mcp-servers",
    "mcp_servers",
    {"Name": "name", "Transport": "transport", "Needs": lambda server: ", ".join(server["needs"])},
)


@mcp_server.command()
@click.argument("name")
@click.argument("command", nargs=-1)
@click.option("--env", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--url", help="In place of a command.")
@click.option("--header", "headers", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--needs", help="Capabilities, with commas between them; '' for none. Default: all.")
@click.option("--description")
@unit_option
@json_option
def add(needs: str | None, **new: object) -> None:
    """Register a server. Put -- before its command."""
    listed = None if needs is None else needs.replace(",", " ").split()
    server = Client().post("/mcp-servers", given(**new, needs=listed))
    show(server, server["name"])
