import click

from cli.client import Client, Json, path
from cli.comparisons import verdict_text
from cli.output import json_option, percent, show_table


def _pass_rate(step: Json) -> str:
    marks = [mark for mark in ("dropped", "incomplete") if step[mark]]
    return percent(step["pass_rate"]) + (f" ({', '.join(marks)})" if marks else "")


def _verdict(step: Json) -> str:
    if not step["comparison_id"]:
        return ""
    return f"against {step['compared_with']}: {verdict_text(step['verdict'], step['cases'])}"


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
            "Changed": lambda step: ", ".join(step["changed"]),
            "Runs completed": lambda step: "{completed}/{total}".format(**step["runs"]),
            "Model": "model",
            "Pass rate": _pass_rate,
            "95% interval": lambda step: " to ".join(map(percent, step["interval"] or [])),
            "Verdict": _verdict,
        },
    )
