import json
import sys
import textwrap

import click

from cli.client import Client, Json, given, path
from cli.options import detach_option, json_option, limit_option, pairs
from cli.output import Columns, ExitStatus, created, follow, plain, show, show_list, wants_json

_RESULT_CHARACTERS = 1000


def _entry_text(entry: Json) -> str:
    content, heading = entry["content"], entry["role"]
    if entry["role"] == "tool":
        heading = f"{entry['tool']}: {entry['status']}"
    if entry["role"] != "assistant" and len(content) > _RESULT_CHARACTERS:
        content = content[:_RESULT_CHARACTERS] + "…"
    calls = [f"→ {call['name']} {call['arguments'][:_RESULT_CHARACTERS]}" for call in entry["tool_calls"]]
    return f"[{heading}]\n" + textwrap.indent("\n".join(filter(None, [content.rstrip(), *calls])), "  ")


def _rating(run: Json) -> str:
    return {True: "good", False: "bad", None: ""}[run["good"]]


def _follow(client: Client, run: Json) -> None:
    """As text, prints each entry when it is written. Exits with 3 unless the run completes."""
    route = path("agents", run["agent_id"], "runs", run["id"])
    if wants_json():
        run = follow(client, route, run, lambda run: f"Turn {run['turns'] + 1}")
    else:
        seen, announced = 0, None
        while True:
            for entry in run["transcript"]:
                click.echo(plain(_entry_text(entry)))
            seen += len(run["transcript"])
            if run["status"] != "running":
                break
            if run["waiting_on"] not in (announced, None):
                click.echo(f"Waiting: {(announced := run['waiting_on'])}.", err=True)
            run = client.get(f"{route}/transcript", start=seen, wait=3)
        for call in client.get(route)["open_calls"] if run["status"] in ("cancelled", "failed") else []:
            click.echo(plain(f"[{call['tool']}: {call['status']}] {call['child_id'] or ''}".strip()))
        for name, label in {"trace_id": "Trace", "user_id": "User", "session_id": "Session"}.items():
            if run[name]:
                click.echo(plain(f"{label}: {run[name]}"))
        for rule in run["broken_rules"] or []:
            click.echo(plain(f"Broken rule: {rule}"))
        if run["good"] is not None:
            click.echo(plain(f"Feedback: {_rating(run)}. {run['comment'] or ''}".strip()))
    show(run, f"Run {run['id']}: {run['status']} after {run['turns']} turns. {run['error'] or ''}".strip())
    sys.exit(ExitStatus.GOOD if run["status"] == "completed" else ExitStatus.INCOMPLETE)


@click.command("run")
@click.argument("agent_id")
@click.argument("prompt")
@click.option("--version", type=int, help="Default: what is live.")
@click.option("--workspace", help="Default: an empty scratch folder.")
@click.option("--var", "vars", multiple=True, metavar="NAME=VALUE", callback=pairs)
@click.option("--user", "user_id", help="Your own id of the person whom it serves.")
@click.option("--session", "session_id")
@detach_option
@json_option
def start_run(agent_id: str, detach: bool, **new: object) -> None:
    """Run an agent, and follow its transcript."""
    client = Client()
    run = client.post(path("agents", agent_id, "runs"), given(**new))
    if detach:
        show(run, run["id"])
    else:
        _follow(client, run)


@click.command("runs")
@click.argument("agent_id")
@click.option("--version", type=int)
@click.option("--status")
@click.option("--search", metavar="WORDS", help="All of them are in its messages, tool calls or results.")
@click.option("--source", type=click.Choice(["executed", "traffic"]))
@click.option("--good/--bad", default=None, help="By its feedback.")
@click.option(
    "--broken/--not-broken", default=None, help="Of those that were judged: whether it broke a rule."
)
@click.option("--broken-rule", metavar="RULE", help="The rule's whole text.")
@click.option("--user", "user_id")
@click.option("--session", "session_id")
@click.option("--trace", "trace_id")
@limit_option
@json_option
def list_runs(agent_id: str, limit: int, **query: object) -> None:
    """List or search an agent's runs."""
    columns: Columns = {
        "Id": "id",
        "Version": "agent_version",
        "Status": "status",
        "Source": "source",
        "Feedback": _rating,
        "Turns": "turns",
        "Request": "request",
        "Started": created,
    }
    show_list(path("agents", agent_id, "runs"), "runs", limit, columns, **query)


@click.command("run-show")
@click.argument("agent_id")
@click.argument("run_id")
@json_option
def show_run(agent_id: str, run_id: str) -> None:
    """Print a run's transcript, and follow it to its end."""
    client = Client()
    _follow(client, client.get(path("agents", agent_id, "runs", run_id)))


@click.command("run-cancel")
@click.argument("agent_id")
@click.argument("run_id")
@json_option
def cancel_run(agent_id: str, run_id: str) -> None:
    """Cancel a run, and those that it delegated."""
    run = Client().post(path("agents", agent_id, "runs", run_id, "cancel"))
    show(run, f"Run {run['id']}: {run['status']}")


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
    files = ", ".join(case["files"]) or "none"
    return f"the case “{case['name']}”. Starting files: {files}. Mocks: {len(case['mocks'])}."


COMMANDS = [start_run, list_runs, show_run, cancel_run, save_run]
