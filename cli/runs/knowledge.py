import click

from cli.catalog import catalog_group, unit_option
from cli.client import Client, given, path
from cli.output import json_option, show

knowledge = catalog_group(
    "knowledge",
    "Notes that runs are given as hints.",
    "knowledge",
    "notes",
    {"Id": "id", "Title": "title", "Text": lambda note: note["text"][:200]},
)


@knowledge.command()
@click.argument("text")
@click.option("--title")
@unit_option
@json_option
def add(**new: object) -> None:
    """Add a note."""
    note = Client().post("/knowledge", given(**new))
    show(note, note["id"])


@knowledge.command()
@click.argument("note_id")
@click.option("--text")
@click.option("--title")
@json_option
def edit(note_id: str, **changes: object) -> None:
    """Change a note."""
    show(Client().call("PUT", path("knowledge", note_id), given(**changes)), note_id)
