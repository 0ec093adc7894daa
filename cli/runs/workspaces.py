import click

from cli.catalog import catalog_group, unit_option
from cli.client import Client, given
from cli.output import json_option, show

workspace = catalog_group(
    "workspace",
    "Folders that runs may work in.",
    "workspaces",
    "workspaces",
    {"Name": "name", "Path": "path"},
)


@workspace.command()
@click.argument("name")
@click.argument("path", type=click.Path(resolve_path=True, readable=False))
@unit_option
@json_option
def add(**new: object) -> None:
    """Register a folder on the service's machine."""
    added = Client().post("/workspaces", given(**new))
    show(added, f"{added['name']}: {added['path']}")
