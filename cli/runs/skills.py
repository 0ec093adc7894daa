from pathlib import Path

import click

from cli.catalog import catalog_group, unit_option
from cli.client import Client, given, path
from cli.output import json_option, show
from domain.errors import Invalid

skill = catalog_group(
    "skill",
    "Markdown documents that agents are taught.",
    "skills",
    "skills",
    {"Name": "name", "Description": "description"},
)


@skill.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option(
    "--name", help="Default: from its front matter, else the file's or, for SKILL.md, its folder's."
)
@click.option("--replace", is_flag=True, help="Change the skill that has this name.")
@unit_option
@json_option
def add(file: Path, replace: bool, **options: object) -> None:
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
