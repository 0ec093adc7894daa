import sys

import click

from cli.client import Client, Json, given, path
from cli.jobs import Kind
from cli.options import detach_option, json_flag, json_option
from cli.output import Columns, lines_of, show

_KEPT = {"traffic_days": "Traffic", "run_days": "Executed runs", "evaluation_days": "Answers in evaluations"}


@click.command("run-delete")
@click.argument("agent_id")
@click.argument("run_id")
def run_delete(agent_id: str, run_id: str) -> None:
    """Delete a run, with those that it delegated."""
    Client().call("DELETE", path("agents", agent_id, "runs", run_id))


@click.command("eval-delete")
@click.argument("agent_id")
@click.argument("evaluation_id")
def eval_delete(agent_id: str, evaluation_id: str) -> None:
    """Delete an evaluation's answers. Which cases passed still counts in verdicts."""
    Client().call("DELETE", path("agents", agent_id, "evaluations", evaluation_id))


def _days(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None or text == "forever" or text.isdecimal():
        return text
    raise click.BadParameter("give a number of days, or forever")


@click.command()
@click.option("--traffic", "traffic_days", metavar="DAYS", callback=_days, help="Runs from traces.")
@click.option("--runs", "run_days", metavar="DAYS", callback=_days, help="Runs that the service executed.")
@click.option("--evaluations", "evaluation_days", metavar="DAYS", callback=_days, help="Their answers.")
@json_option
def retention(**days: str | None) -> None:
    """Show or set how long records are kept. DAYS is a number, or forever."""
    new = {name: None if text == "forever" else int(text) for name, text in days.items() if text}
    kept = Client().call("PUT", "/retention", new) if new else Client().get("/retention")
    lines = (f"{title}: {f'{kept[name]} days' if kept[name] else 'forever'}" for name, title in _KEPT.items())
    show(kept, "\n".join(lines))


class Erasures(Kind):
    noun, collection, starter, stem = "erasure", "erasures", "erasure start --text TEXT --dry-run", "erasure "
    has_agent = False

    def progress(self, job: Json) -> str:
        return "Searching"

    def show(self, client: Client, job: Json) -> None:
        show(job, _receipt(job))


KIND = Erasures()
_COLUMNS: Columns = {
    "By": "author",
    "Kind": lambda each: each["kind"] + (", dry run" if each["dry_run"] else ""),
    "Status": "status",
    "Found": lambda each: sum((each["found"] or {}).values()),
}


@click.group(
    commands=[
        KIND.list_command("list", _COLUMNS),
        KIND.show_command(),
        KIND.cancel_command("What it has removed stays removed."),
    ]
)
def erasure() -> None:
    """Erase a person's data everywhere."""


@erasure.command()
@click.option("--user-id", help="The id that your application sends with runs.")
@click.option("--text", help="An address, a name or a number.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--force", is_flag=True, help="Even if more than 1,000 rows hold the text.")
@detach_option
@json_flag("Default: text on a terminal, JSON elsewhere.", default=None)
def start(user_id: str | None, text: str | None, detach: bool, **flags: bool) -> None:
    """Erase by a user's id or by a text. Exits with 3 unless it completed.

    With - for either it is read from standard input, which keeps it out of the shell's history.
    """
    user_id, text = (sys.stdin.readline().strip() if each == "-" else each for each in (user_id, text))
    client = Client()
    KIND.finish(client, client.post("/erasures", given(user_id=user_id, text=text) | flags), detach)


def _place(place: Json) -> str:
    of_agent = f" of {place['agent_id']}" if place["agent_id"] else ""
    return f"  {place['table']} {place['id']}{of_agent}: {' '.join(place['excerpt'].split())}".rstrip(": ")


def _receipt(receipt: Json) -> str:
    lines = [f"{'Dry run' if receipt['dry_run'] else 'Erasure'} {receipt['id']}: {receipt['status']}."]
    if receipt["found"] == {}:
        lines.append("Nothing to erase was found.")
    for title, key in ("Found", "found"), ("Not erasable", "remaining"):
        if receipt[key]:
            lines += [f"{title}:", *(f"  {name}: {count}" for name, count in sorted(receipt[key].items()))]
    if findings := receipt.get("findings"):
        lines += ["Where:"] * bool(findings["places"]) + [_place(each) for each in findings["places"]]
    if receipt["longer"]:
        lines.append(f"Rows where it is left, inside a longer word or number: {receipt['longer']}.")
        listed = [f"  {word}: {count}" for word, count in findings["longer"].items()] if findings else []
        lines += listed or ["  A dry run lists them."]
    return lines_of(*lines, receipt["error"])
