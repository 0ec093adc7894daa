"""A suite's cases."""

import click

from cli.client import Client, Json, given, path
from cli.options import json_option, limit_option
from cli.output import Columns, counted, show, show_list
from cli.suites.files import grade_option
from cli.suites.history import revision_option, suite_path
from cli.topics import Topics


@click.group(cls=Topics)
def suite() -> None:
    """An agent's evaluation cases."""


def _show_summary(summary: Json) -> None:
    show(summary, f"The suite has {counted(summary['size'], 'case')} (revision {summary['revision']}).")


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


@click.command("show")
@click.argument("agent_id")
@click.option("--search")
@revision_option
@limit_option
@json_option
def show_cases(agent_id: str, search: str | None, revision: str | None, limit: int) -> None:
    """List the cases."""
    columns: Columns = {"Name": "name", "Input": lambda case: str(case["input"])[:200], "Checks": _checks}
    hint = f"To add some: evaluable suite import {agent_id} FILE, or evaluable suite generate {agent_id}"
    show_list(suite_path(agent_id, revision, "cases"), "cases", limit, columns, hint=hint, search=search)


@click.command()
@click.argument("agent_id")
@click.argument("input")
@click.option("--name")
@click.option("--must-contain", multiple=True)
@click.option("--must-not-contain", multiple=True)
@click.option("--expected", multiple=True, help="The expected answer. Of several, any will do.")
@grade_option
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


@click.command()
@click.argument("agent_id")
@click.argument("name")
@json_option
def remove(agent_id: str, name: str) -> None:
    """Remove one case."""
    _show_summary(Client().call("DELETE", path("agents", agent_id, "evaluation-suite", "cases", name)))


COMMANDS = [show_cases, add, remove]
