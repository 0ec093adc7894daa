"""The commands that skills, notes, MCP servers and workspaces share."""

from collections.abc import Mapping

import click

from cli.client import Client, path
from cli.output import Column, json_option, limit_option, show, show_table

unit_option = click.option("--org-unit", "org_unit_id", help="Default: your own.")


def catalog_group(name: str, about: str, route: str, key: str, columns: Mapping[str, Column]) -> click.Group:
    group = click.Group(name, help=about)

    @group.command("list")
    @limit_option
    @json_option
    def list_items(limit: int) -> None:
        """List those that you can see."""
        show_table(key, Client().each(path(route), key, limit), {**columns, "Org unit": "org_unit_id"})

    @group.command("show")
    @click.argument("name")
    @json_option
    def show_item(name: str) -> None:
        """Print one."""
        item = Client().get(path(route, name))
        show(item, "\n".join(f"{field}: {value}" for field, value in item.items() if value))

    @group.command()
    @click.argument("name")
    def delete(name: str) -> None:
        """Delete one."""
        Client().call("DELETE", path(route, name))

    return group


def pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """The callback of a repeatable NAME=VALUE option."""
    if any("=" not in text for text in texts):
        raise click.BadParameter("write it as NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)
