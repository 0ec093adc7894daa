"""A suite's cases, and its import and export."""

import sys
from pathlib import PurePath
from typing import BinaryIO

import click

from cli.client import Client, Json, given, path
from cli.options import combined, json_option, limit_option, output_option
from cli.output import Columns, ExitStatus, download, show, show_list
from cli.suite_history import revision_option, suite_path
from domain import limits
from domain.errors import TooLarge

_FORMATS = ["csv", "json", "jsonl", "yaml", "xlsx"]


@click.group()
def suite() -> None:
    """An agent's evaluation cases."""


def _show_summary(summary: Json) -> None:
    show(summary, f"The suite has {summary['size']} cases (revision {summary['revision']}).")


def _checks(case: Json) -> str:
    return "; ".join(
        [
            *(f"contains {phrase}" for phrase in case["must_contain"]),
            *(f"not {phrase}" for phrase in case["must_not_contain"]),
            *(
                f"{'not ' * check['negate']}{check['type']} {check['value'] or ''}"
                for check in case["checks"]
            ),
            *(f"SKIPPED {check}" for check in case["skipped_checks"]),
        ]
    )


@suite.command("show")
@click.argument("agent_id")
@click.option("--search")
@revision_option
@limit_option
@json_option
def show_cases(agent_id: str, search: str | None, revision: str | None, limit: int) -> None:
    """List the cases."""
    columns: Columns = {"Name": "name", "Input": lambda case: str(case["input"])[:200], "Checks": _checks}
    show_list(suite_path(agent_id, revision, "cases"), "cases", limit, columns, search=search)


@suite.command()
@click.argument("agent_id")
@click.argument("input")
@click.option("--name")
@click.option("--must-contain", multiple=True)
@click.option("--must-not-contain", multiple=True)
@click.option("--tag", "tags", multiple=True)
@json_option
def add(agent_id: str, **case: object) -> None:
    """Add one case."""
    _show_summary(Client().post(path("agents", agent_id, "evaluation-suite", "cases"), given(**case)))


@suite.command()
@click.argument("agent_id")
@click.argument("name")
@json_option
def remove(agent_id: str, name: str) -> None:
    """Remove one case."""
    _show_summary(Client().call("DELETE", path("agents", agent_id, "evaluation-suite", "cases", name)))


def _import_summary(report: Json) -> str:
    problems = [": ".join(filter(None, (each["place"], each["cause"]))) for each in report["problems"]]
    counts = f"{report['size']} cases"
    if report["skipped_checks"]:
        counts += f", with {report['skipped_checks']} unsupported checks left out"
    if report["saved"]:
        outcome = f"Imported {counts} (revision {report['revision']})."
    else:
        outcome = f"Read {counts} and found {len(problems)} problems. Nothing was saved."
    return "\n".join([*report["notes"], *problems, outcome])


reading_options = combined(
    click.option("--format", type=click.Choice(_FORMATS), help="Default: from the suite's extension."),
    click.option("--input-column", help="The column or variable that holds the input."),
    click.option("--template", help="The input, with {{name}} for a column or variable."),
    click.option("--sheet", help="The sheet to read, when several hold cases."),
    click.option("--encoding", help="For text that is not Unicode, such as windows-1251."),
    click.option("--skip-unsupported", is_flag=True, help="Leave out checks that cannot be honoured."),
)


def suite_bytes(file: BinaryIO) -> bytes:
    data = file.read(limits.SUITE_BYTES + 1)
    if len(data) > limits.SUITE_BYTES:
        raise TooLarge("An import is limited to {limit} MiB.", limit=limits.SUITE_BYTES // limits.MIB)
    return data


@suite.command("import")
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
    show(report, lambda: _import_summary(report))
    sys.exit(ExitStatus.USAGE if report["problems"] else ExitStatus.GOOD)


@suite.command("export")
@click.argument("agent_id")
@click.option("--format", type=click.Choice(_FORMATS), help="Default: from --output's extension, or yaml.")
@revision_option
@output_option
def export_suite(agent_id: str, format: str | None, revision: str | None, output: str) -> None:
    """Write the suite as a file that imports back unchanged."""
    extension = PurePath(output).suffix[1:].lower().replace("yml", "yaml") or "yaml"
    if not format and extension not in _FORMATS:
        raise click.UsageError(f"The extension .{extension} does not tell the format. Give --format.")
    download(Client(), suite_path(agent_id, revision, "export"), format or extension, output)
