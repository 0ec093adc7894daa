"""What runs draw on: skills, notes, MCP servers and workspaces."""

from pathlib import Path

import click

from cli.client import Client, given, path
from cli.options import json_option, limit_option, pairs
from cli.output import Columns, show, show_list
from domain.errors import Invalid

_unit_option = click.option("--org-unit", "org_unit_id", help="Default: your own.")


def _group(name: str, about: str, route: str, key: str, columns: Columns) -> click.Group:
    """A group with the commands that every resource has: list, show and delete."""
    group = click.Group(name, help=about)

    @group.command("list")
    @limit_option
    @json_option
    def list_items(limit: int) -> None:
        """List those that you can see."""
        hint = f"To add one, see: evaluable {name} add --help"
        show_list(path(route), key, limit, {**columns, "Org unit": "org_unit_id"}, hint=hint)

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


skill = _group(
    "skill",
    "Markdown documents that agents are taught.",
    "skills",
    "skills",
    {"Name": "name", "Description": "description"},
)


@skill.command("add")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option(
    "--name", help="Default: from its front matter, else the file's or, for SKILL.md, its folder's."
)
@click.option("--replace", is_flag=True, help="Change the skill that has this name.")
@_unit_option
@json_option
def add_skill(file: Path, replace: bool, **options: object) -> None:
    """Add a skill from a Markdown file."""
    from domain.runs.skills import skill_fields

    try:
        fields = skill_fields(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise Invalid("{file} is not UTF-8 text.", file=file) from None
    new = {"name": file.parent.name if file.name == "SKILL.md" else file.stem} | fields | given(**options)
    saved = (
        Client().call("PUT", path("skills", new["name"]), new) if replace else Client().post("/skills", new)
    )
    show(saved, saved["name"])


knowledge = _group(
    "knowledge",
    "Notes that runs are given as hints.",
    "knowledge",
    "notes",
    {"Id": "id", "Title": "title", "Text": lambda note: note["text"][:200]},
)


@knowledge.command("add")
@click.argument("text")
@click.option("--title")
@_unit_option
@json_option
def add_note(**new: object) -> None:
    """Add a note."""
    note = Client().post("/knowledge", given(**new))
    show(note, note["id"])


@knowledge.command("edit")
@click.argument("note_id")
@click.option("--text")
@click.option("--title")
@json_option
def edit_note(note_id: str, **changes: object) -> None:
    """Change a note."""
    show(Client().call("PUT", path("knowledge", note_id), given(**changes)), note_id)


mcp_server = _group(
    "mcp-server",
    "MCP servers whose tools agents may call.",
    "mcp-servers",
    "mcp_servers",
    {"Name": "name", "Transport": "transport", "Needs": lambda server: ", ".join(server["needs"])},
)


@mcp_server.command("add")
@click.argument("name")
@click.argument("command", nargs=-1)
@click.option("--env", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--url", help="In place of a command.")
@click.option("--header", "headers", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--needs", help="Capabilities, with commas between them; '' for none. Default: all.")
@click.option("--description")
@_unit_option
@json_option
def add_mcp_server(needs: str | None, **new: object) -> None:
    """Register a server. Put -- before its command."""
    listed = None if needs is None else needs.replace(",", " ").split()
    server = Client().post("/mcp-servers", given(**new, needs=listed))
    show(server, server["name"])


workspace = _group(
    "workspace",
    "Folders that runs may work in.",
    "workspaces",
    "workspaces",
    {"Name": "name", "Path": "path"},
)


@workspace.command("add")
@click.argument("name")
@click.argument("path", type=click.Path(resolve_path=True, readable=False))
@_unit_option
@json_option
def add_workspace(**new: object) -> None:
    """Register a folder on the service's machine."""
    added = Client().post("/workspaces", given(**new))
    show(added, f"{added['name']}: {added['path']}")
