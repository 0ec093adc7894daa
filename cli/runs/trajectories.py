import click

from cli.client import Client, given, path
from cli.output import json_option, show


@click.command("run-save")
@click.argument("agent_id")
@click.argument("run_id")
@click.option("--name", help="Default: made from the run's request.")
@click.option("--must-contain", multiple=True, help="A phrase that the answer needs.")
@click.option("--must-not-contain", multiple=True)
@click.option("--tag", "tags", multiple=True)
@json_option
def save_run(agent_id: str, run_id: str, **fields: object) -> None:
    """Add a run to the agent's suite as a trajectory case."""
    case = Client().post(path("agents", agent_id, "runs", run_id, "case"), given(**fields))
    show(case, f"Saved as the case “{case['name']}”. Starting files: {', '.join(case['files']) or 'none'}.")
