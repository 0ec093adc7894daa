import click

from cli.client import Client, Json, given, path
from cli.output import json_option, limit_option, show, show_table


@click.group()
def suite() -> None:
    """An agent's evaluation cases."""


def show_summary(summary: Json) -> None:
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
@limit_option
@json_option
def show_cases(agent_id: str, search: str | None, limit: int) -> None:
    """List the cases."""
    cases = Client().each(
        path("agents", agent_id, "evaluation-suite", "cases"), "cases", limit, search=search
    )
    show_table(
        "cases", cases, {"Name": "name", "Input": lambda case: str(case["input"])[:200], "Checks": _checks}
    )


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
    show_summary(Client().post(path("agents", agent_id, "evaluation-suite", "cases"), given(**case)))


@suite.command()
@click.argument("agent_id")
@click.argument("name")
@json_option
def remove(agent_id: str, name: str) -> None:
    """Remove one case."""
    show_summary(Client().call("DELETE", path("agents", agent_id, "evaluation-suite", "cases", name)))
