"""Saving a run as a case."""

import json
import sys

import click

from cli.client import Client, Json, given, path
from cli.options import json_option, pairs
from cli.output import plain, show


@click.command("run-save")
@click.argument("agent_id")
@click.argument("run_id")
@click.option("--name", help="Default: made from the run's request.")
@click.option("--must-contain", multiple=True, help="A phrase that the answer needs.")
@click.option("--must-not-contain", multiple=True)
@click.option("--rubric", "rubrics", multiple=True, help="Default: from the complaint and the broken rules.")
@click.option("--var", "vars", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--tag", "tags", multiple=True)
@click.option(
    "--expect-tool",
    "expect_tools",
    multiple=True,
    help="Its calls were right. Default: all tools, or none for a bad run.",
)
@click.option("--dry-run", is_flag=True, help="Show the case and what it would lack, and save nothing.")
@click.option("--yes", is_flag=True, help="Do not ask. Only a terminal is asked.")
@json_option
def save_run(
    agent_id: str, run_id: str, dry_run: bool, yes: bool, rubrics: list[str], **fields: object
) -> None:
    """Add a run to the agent's suite, as a case that replays its tool results."""
    client, route = Client(), path("agents", agent_id, "runs", run_id, "case")
    body = given(**fields, checks=[{"type": "judge", "value": each} for each in rubrics] or None)
    preview = client.post(f"{route}/preview", body)
    expected = (preview["case"]["calls"] or {}).get("expect", [])
    notes = [
        f"Expects {each['tool']} {json.dumps(each['arguments'], ensure_ascii=False)}" for each in expected
    ]
    notes += [f"Rubric: {each['value']}" for each in preview["case"]["checks"] if each["type"] == "judge"]
    if preview["case"]["expected"]:
        notes.append("Expects an answer that agrees with the run's.")
    notes += [f"Warning: {gap}" for gap in preview["gaps"]]
    if dry_run:
        show(preview, "\n".join([*notes, f"Would save {_about(preview['case'])}"]))
        return
    for note in notes:
        click.echo(plain(note), err=True)
    if notes and not yes and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Save the case?", default=True, abort=True, err=True)
    case = client.post(route, body | {"fit_files": True})
    show(case, f"Saved as {_about(case)}")


def _about(case: Json) -> str:
    files = f" Starting files: {', '.join(case['files'])}." * bool(case["files"])
    mocks = f" Mocks: {len(case['mocks'])}." * bool(case["mocks"])
    return f"the case “{case['name']}”.{files}{mocks}"
