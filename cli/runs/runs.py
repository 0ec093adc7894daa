import textwrap

import click

from cli.client import Client, Json, given
from cli.jobs import Kind, status_line
from cli.options import combined, detach_option, json_option, pairs
from cli.output import Columns, counted, lines_of, show, tell, wants_json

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


def _summary(run: Json) -> str:
    labels = {"trace_id": "Trace", "user_id": "User", "session_id": "Session"}
    return lines_of(
        *(
            f"[{call['tool']}: {call['status']}] {call['child_id'] or ''}".strip()
            for call in run["open_calls"]
        ),
        *(f"{label}: {run[name]}" for name, label in labels.items() if run[name]),
        *(f"Broken rule: {rule}" for rule in run["broken_rules"] or []),
        run["good"] is not None and f"Feedback: {_rating(run)}. {run['comment'] or ''}".strip(),
        f"Run {run['id']}: {run['status']} after {counted(run['turns'], 'turn')}. "
        f"{run['error'] or ''}".strip(),
    )


class Runs(Kind):
    noun, collection, starter, stem = "run", "runs", "agent run {} PROMPT", "agent run-"

    def progress(self, job: Json) -> str:
        return f"Turn {job['turns'] + 1}"

    def wait(self, client: Client, job: Json) -> Json:
        """As text, it prints each entry when it is written."""
        if wants_json():
            return super().wait(client, job)
        route, seen = self.route(job["agent_id"], job["id"]), 0
        with self.interruptible(job), status_line(is_live=False) as update:
            while True:
                tell(*map(_entry_text, job["transcript"]))
                seen += len(job["transcript"])
                if job["status"] != "running":
                    break
                update("", job["waiting_on"])
                job = client.poll(f"{route}/transcript", start=seen, wait=3)
        # Only the whole transcript tells which calls got no result.
        return client.get(route) if job["status"] in ("cancelled", "failed") else job | {"open_calls": []}

    def show(self, client: Client, job: Json) -> None:
        show(job, lambda: _summary(job))


KIND = Runs()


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
    KIND.finish(client, client.post(KIND.route(agent_id), given(**new)), detach)


_filters = combined(
    click.option("--version", type=int),
    click.option("--status"),
    click.option("--search", metavar="WORDS", help="All of them are in its messages, tool calls or results."),
    click.option("--source", type=click.Choice(["executed", "traffic"])),
    click.option("--good/--bad", default=None, help="By its feedback."),
    click.option(
        "--broken/--not-broken", default=None, help="Of those that were judged: whether it broke a rule."
    ),
    click.option("--broken-rule", metavar="RULE", help="The rule's whole text."),
    click.option("--user", "user_id"),
    click.option("--session", "session_id"),
    click.option("--trace", "trace_id"),
)
_COLUMNS: Columns = {
    "Version": "agent_version",
    "Status": "status",
    "Source": "source",
    "Feedback": _rating,
    "Turns": "turns",
    "Request": "request",
}

COMMANDS = [
    start_run,
    KIND.list_command("runs", _COLUMNS, _filters),
    KIND.show_command(),
    KIND.cancel_command("Those that it delegated stop too."),
]
