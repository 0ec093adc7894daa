"""Importing and exporting a suite."""

import re
import sys
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from cli.client import Client, Json, path
from cli.options import combined, json_option, output_option
from cli.output import ExitStatus, counted, download, show
from cli.suites.history import named, revision_option, suite_path
from domain import limits
from domain.errors import TooLarge

if TYPE_CHECKING:
    from domain.suites.imports.reading import Reading

_FORMATS = ["csv", "json", "jsonl", "yaml", "xlsx"]
# A quick look for a promptfoo file that names others. A needless yes only costs time.
_PROMPTFOO_WORDS = (b"tests", b"prompts", b"assert", b"scenarios", b"__expected")
_FILE_NAME = re.compile(
    rb"""file://|/\*|\.(?:txt|md|j2|jsonl?|ya?ml|csv|xlsx)["']?[ \t]*(?:[]}:#,\r\n]|\Z)"""
)

grade_option = click.option(
    "--grade",
    type=click.Choice(["reference", "equals", "contains", "number"]),
    help="How an answer is compared with the expected one. Default: reference, by the judge.",
)


def _import_summary(report: Json) -> str:
    problems = [": ".join(filter(None, (each["place"], each["cause"]))) for each in report["problems"]]
    counts = counted(report["size"], "case")
    if report["skipped_checks"]:
        counts += f", with {report['skipped_checks']} unsupported checks left out"
    change = f"{report['added']} added, {report['changed']} changed, {report['removed']} removed"
    if report["saved"]:
        outcome = f"Imported {counts} (revision {report['revision']}): {change}."
    elif problems:
        outcome = f"Read {counts} and found {counted(len(problems), 'problem')}. Nothing was saved."
    else:
        outcome = f"Read {counts} and found 0 problems. Nothing was saved. There would be {change}."
    dropped = named("Removed" if report["saved"] else "Would remove", report, "removed")
    return "\n".join([*problems, *report["notes"], *dropped, outcome])


reading_options = combined(
    click.option("--format", type=click.Choice(_FORMATS), help="Default: from the suite's extension."),
    click.option("--input-column", help="The column or variable that holds the input."),
    click.option("--template", help="The input, with {{name}} for a column or variable."),
    click.option("--expected-column", help="The column or variable that holds the expected answer."),
    grade_option,
    click.option("--rubric", help="What the judge asks of the answer, in each case that has no check."),
    click.option("--sheet", help="The sheet to read, when several hold cases."),
    click.option("--encoding", help="For text that is not Unicode, such as windows-1251."),
    click.option("--skip-unsupported", is_flag=True, help="Leave out what cannot be honoured, and list it."),
)


def suite_bytes(file: BinaryIO) -> bytes:
    data = file.read(limits.SUITE_BYTES + 1)
    if len(data) > limits.SUITE_BYTES:
        raise TooLarge("An import is limited to {limit} MiB.", limit=limits.SUITE_BYTES // limits.MIB)
    return data


def read_here(data: bytes, file: Path, options: dict[str, Any]) -> "Reading":
    """Reads a suite on this machine, where the files that it names are."""
    from pydantic import ValidationError

    from cli.suites.named_files import opener_beside
    from domain.errors import invalid_fields
    from domain.suites.imports.options import ImportOptions
    from domain.suites.imports.reading import read_suite

    try:
        chosen = ImportOptions(filename=click.format_filename(file), **options)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
    return read_suite(data, chosen, opener_beside(file))


def _import_with_files(route: str, data: bytes, file: Path, options: dict[str, Any]) -> Json:
    reading = read_here(data, file, options)
    cases = "\n".join(case.model_dump_json(exclude_defaults=True) for case in reading.cases).encode()
    report = Client().post(route, cases, format="jsonl", merge=options["merge"], dry_run=options["dry_run"])
    if reading.problems:
        problems = [problem.model_dump() for problem in reading.problems]
        report |= {"problems": problems, "added": 0, "changed": 0, "removed": 0, "removed_names": []}
    return report | {"notes": reading.notes}


@click.command("import")
@click.argument("agent_id")
@click.argument("file", type=click.File("rb"))
@reading_options
@click.option("--merge", is_flag=True, help="Add to the suite. A case replaces the one with its name.")
@click.option("--dry-run", is_flag=True, help="Save nothing, and list every problem.")
@json_option
def import_suite(agent_id: str, file: BinaryIO, **options: Any) -> None:
    """Replace the suite with a file's cases: ours, promptfoo's, or a dataset of questions and answers."""
    route = path("agents", agent_id, "evaluation-suite", "import")
    data, source = suite_bytes(file), Path(str(getattr(file, "name", "")))
    if source.is_file() and any(word in data for word in _PROMPTFOO_WORDS) and _FILE_NAME.search(data):
        report = _import_with_files(route, data, source, options)
    else:
        report = Client().post(route, data, filename=click.format_filename(source, shorten=True), **options)
    show(report, lambda: _import_summary(report))
    sys.exit(ExitStatus.USAGE if report["problems"] else ExitStatus.GOOD)


@click.command("export")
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


COMMANDS = [import_suite, export_suite]
