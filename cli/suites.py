"""A suite's cases, and its import and export."""

import re
import sys
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from cli.client import Client, Json, given, path
from cli.options import combined, json_option, limit_option, output_option
from cli.output import Columns, ExitStatus, download, show, show_list
from cli.suite_history import named, revision_option, suite_path
from cli.topics import Topics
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

_grade_option = click.option(
    "--grade",
    type=click.Choice(["reference", "equals", "contains", "number"]),
    help="How an answer is compared with the expected one. Default: reference, by the judge.",
)


@click.group(cls=Topics)
def suite() -> None:
    """An agent's evaluation cases."""


def _show_summary(summary: Json) -> None:
    show(summary, f"The suite has {summary['size']} cases (revision {summary['revision']}).")


def _check(check: Json, expected: str | list[str]) -> str:
    value = check["value"]
    if value is None:
        value = "" if check["type"] == "json" else expected
    text = " | ".join(value) if isinstance(value, list) else value
    tolerance = f" ± {check['tolerance']}" if check.get("tolerance") else ""
    return f"{'not ' * check['negate']}{check['type']} {text}{tolerance}".rstrip()


def _checks(case: Json) -> str:
    return "; ".join(
        [
            *(f"contains {phrase}" for phrase in case["must_contain"]),
            *(f"not {phrase}" for phrase in case["must_not_contain"]),
            *(_check(check, case["expected"]) for check in case["checks"]),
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
@click.option("--expected", multiple=True, help="The expected answer. Of several, any will do.")
@_grade_option
@click.option("--rubric", "rubrics", multiple=True, help="What the judge asks of the answer.")
@click.option("--tag", "tags", multiple=True)
@json_option
def add(
    agent_id: str, expected: tuple[str, ...], grade: str | None, rubrics: tuple[str, ...], **fields: object
) -> None:
    """Add one case."""
    if grade and not expected:
        raise click.UsageError("--grade needs --expected.")
    checks: list[Json] = [{"type": "judge", "value": rubric} for rubric in rubrics]
    if expected:
        checks.append({"type": grade or "reference", "ignore_case": grade == "contains"})
    case = given(**fields, expected=expected[0] if len(expected) == 1 else expected, checks=checks)
    _show_summary(Client().post(path("agents", agent_id, "evaluation-suite", "cases"), case))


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
    change = f"{report['added']} added, {report['changed']} changed, {report['removed']} removed"
    if report["saved"]:
        outcome = f"Imported {counts} (revision {report['revision']}): {change}."
    elif problems:
        outcome = f"Read {counts} and found {len(problems)} problems. Nothing was saved."
    else:
        outcome = f"Read {counts} and found 0 problems. Nothing was saved. There would be {change}."
    dropped = named("Removed" if report["saved"] else "Would remove", report, "removed")
    return "\n".join([*problems, *report["notes"], *dropped, outcome])


reading_options = combined(
    click.option("--format", type=click.Choice(_FORMATS), help="Default: from the suite's extension."),
    click.option("--input-column", help="The column or variable that holds the input."),
    click.option("--template", help="The input, with {{name}} for a column or variable."),
    click.option("--expected-column", help="The column or variable that holds the expected answer."),
    _grade_option,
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

    from cli.named_files import opener_beside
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


@suite.command("import")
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
