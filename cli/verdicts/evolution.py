import click

from cli.client import Client, Json, path
from cli.output import json_option, percent, show_table
from cli.verdicts.comparisons import verdict_text


def _pass_rate(step: Json) -> str:
    """On several lines, so that the table fits a narrow terminal."""
    interval = " ({} to {})".format(*map(percent, step["interval"])) if step["interval"] else ""
    notes = [step["model"], *(mark for mark in ("dropped", "incomplete") if step[mark])]
    return "\n".join([percent(step["pass_rate"]) + interval, *filter(None, notes)])


def _verdict(step: Json) -> str:
    if not step["comparison_id"]:
        return ""
    return f"{verdict_text(step['verdict'], step['cases'])}\nagainst {step['compared_with']}"


@click.command()
@click.argument("agent_id")
@json_option
def evolution(agent_id: str) -> None:
    """List an agent's versions with their pass rates and verdicts."""
    show_table(
        "versions",
        Client().get(path("agents", agent_id, "evolution"))["versions"],
        {
            "Version": "version",
            "Changed": lambda step: "\n".join(step["changed"]) if step["version"] > 1 else "created",
            "Runs done": lambda step: "{completed}/{total}".format(**step["runs"]),
            "Pass rate (95% interval)": _pass_rate,
            "Verdict": _verdict,
        },
    )
