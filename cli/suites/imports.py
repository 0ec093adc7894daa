import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import BinaryIO

import click

from cli.client import Client, Json, path
from cli.evaluations.reports import download, output_option
from cli.output import ExitStatus, json_option, show
from domain import limits
from domain.errors import TooLarge

_FORMATS = ["csv", "json", "jsonl", "yaml", "xlsx"]


def _summary(report: Json) -> str:
    problems = [": ".join(filter(None, (each["place"], each["cause"]))) for each in report["problems"]]
    counts = f"{report['size']} cases"
    if report["skipped_checks"]:
        counts += f", with {report['skipped_checks']} unsupported checks left out"
    if report["saved"]:
        outcome = f"Imported {counts} (revision {report['revision']})."
    else:
        outcome = f"Read {counts} and found {len(problems)} problems. Nothing was saved."
    return "\n".join([*report["notes"], *problems, outcome])


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--format", type=click.Choice(_FORMATS), help="Default: from the suite's extension."),
        click.option("--input-column", help="The column or variable that holds the input."),
        click.option("--template", help="The input, with {{name}} for a column or variable."),
        click.option("--sheet", help="The sheet to read, when several hold cases."),
        click.option("--encoding", help="For text that is not Unicode, such as windows-1251."),
        click.option("--skip-unsupported", is_flag=True, help="Leave out checks that cannot be honoured."),
    )[::-1]:
        command = option(command)
    return command


def suite_bytes(file: BinaryIO) -> bytes:
    data = file.read(limits.SUITE_BYTES + 1)
    if len(data) > limits.SUITE_BYTES:
        raise TooLarge("An import is limited to {limit} MiB.", limit=limits.SUITE_BYTES // limits.MIB)
    return data


@click.command("import")
@click.argument("agent_id")
@click.argument("file", type=click.File("rb"))
@reading_options
@click.option("--dry-run", is_flag=True, help="Save nothing, and list every problem.")
@json_option
def import_suite(agent_id: str, file: BinaryIO, **options: object) -> None:
    """Replace the suite with a file's cases, in Evaluable's shape or promptfoo's."""
    route = path("agents", agent_id, "evaluation-suite", "import")
    filename = click.format_filename(getattr(file, "name", ""), shorten=True)
    report = Client().post(route, suite_bytes(file), filename=filename, **options)
    show(report, lambda: _summary(report))
    sys.exit(ExitStatus.USAGE if report["problems"] else ExitStatus.GOOD)


@click.command("export")
@click.argument("agent_id")
@click.option("--format", type=click.Choice(_FORMATS), help="Default: from --output's extension, or yaml.")
@output_option
def export_suite(agent_id: str, format: str | None, output: str) -> None:
    """Write the suite as a file that imports back unchanged."""
    extension = PurePath(output).suffix[1:].lower().replace("yml", "yaml") or "yaml"
    if not format and extension not in _FORMATS:
        raise click.UsageError(f"The extension .{extension} does not tell the format. Give --format.")
    download(Client(), path("agents", agent_id, "evaluation-suite", "export"), format or extension, output)


COMMANDS = [import_suite, export_suite]
