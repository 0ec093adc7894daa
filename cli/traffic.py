import click

from cli.client import Client, given, path
from cli.options import json_option
from cli.output import Columns, show, show_table


@click.command("feedback")
@click.argument("agent_id")
@click.argument("rating", type=click.Choice(["good", "bad"]))
@click.option("--run", "run_id", metavar="RUN_ID")
@click.option("--trace", "trace_id", metavar="TRACE_ID", help="In place of --run. It may be yet to arrive.")
@click.option("--comment")
@json_option
def give_feedback(agent_id: str, rating: str, **fields: object) -> None:
    """Say that a run was good or bad."""
    saved = Client().post(path("agents", agent_id, "feedback"), given(good=rating == "good", **fields))
    show(saved, f"Run {saved['run_id']}: {rating}" if saved["run_id"] else "Kept until its trace arrives.")


@click.command("traffic")
@json_option
def traffic() -> None:
    """Count the traces of the last 30 days that made no run, and say why."""
    columns: Columns = {"Traces": "traces", "Reason": "reason", "Last": "last_trace_id", "Why": "advice"}
    show_table(
        "unmatched", Client().get(path("traffic"))["unmatched"], columns, empty="No trace was left out."
    )
