import sys

import click

from cli.client import Client, Json, given, path
from cli.options import detach_option, json_option, limit_option
from cli.output import Columns, ExitStatus, created, follow, show, show_list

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


@click.group()
def erasure() -> None:
    """Erase a person's data everywhere."""


@erasure.command()
@click.option("--user-id", help="The id that your application sends with runs.")
@click.option("--text", help="An address, a name or a number.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--force", is_flag=True, help="Even if more than 1,000 rows hold the text.")
@detach_option
@click.option("--json", "as_json", is_flag=True, help="Default: text on a terminal, JSON elsewhere.")
def start(user_id: str | None, text: str | None, detach: bool, as_json: bool, **flags: bool) -> None:
    """Erase by a user's id or by a text. Exits with 3 unless it completed.

    With - for either it is read from standard input, which keeps it out of the shell's history.
    """
    # --text is taken here, so this command cannot share the usual --json/--text.
    click.get_current_context().meta["json"] = as_json or not sys.stdout.isatty()
    user_id, text = (sys.stdin.readline().strip() if each == "-" else each for each in (user_id, text))
    client = Client()
    receipt = client.post("/erasures", given(user_id=user_id, text=text) | flags)
    if not detach:
        receipt = follow(client, path("erasures", receipt["id"]), receipt, lambda _: "Searching")
    show(receipt, _receipt(receipt))
    sys.exit(ExitStatus.GOOD if receipt["status"] in ("running", "completed") else ExitStatus.INCOMPLETE)


@erasure.command("list")
@limit_option
@json_option
def list_erasures(limit: int) -> None:
    """List the receipts."""
    columns: Columns = {
        "Id": "id",
        "When": created,
        "By": "author",
        "Kind": lambda each: each["kind"] + (", dry run" if each["dry_run"] else ""),
        "Status": "status",
        "Found": lambda each: sum((each["found"] or {}).values()),
    }
    show_list("/erasures", "erasures", limit, columns)


@erasure.command("show")
@click.argument("erasure_id")
@json_option
def show_erasure(erasure_id: str) -> None:
    """Show a receipt."""
    receipt = Client().get(path("erasures", erasure_id))
    show(receipt, _receipt(receipt))


@erasure.command("cancel")
@click.argument("erasure_id")
@json_option
def cancel_erasure(erasure_id: str) -> None:
    """Stop an erasure. What it has removed stays removed."""
    receipt = Client().post(path("erasures", erasure_id, "cancel"))
    show(receipt, _receipt(receipt))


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
    return "\n".join([*lines, receipt["error"] or ""]).strip()
