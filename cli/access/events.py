import json
import time
from collections.abc import Iterator
from http.client import HTTPException

import click

from cli.client import Client, Json
from cli.options import json_option, limit_option
from cli.output import Columns, created, plain, show_list, wants_json
from evaluable.errors import Unavailable


@click.command()
@click.option("--agent", "agent_id")
@click.option("--type", help="A type, or its beginning.")
@click.option("--actor", metavar="SUBJECT", help="Who did it.")
@click.option("--since", metavar="WHEN", help="The first day or time: 2027-01-31, or 2027-01-31T09:30 (UTC).")
@click.option("--until", metavar="WHEN", help="The last day or time.")
@click.option("--after", metavar="CURSOR", help="Oldest first, from after this event; 0 for the beginning.")
@click.option("--follow", is_flag=True, help="Print events as they happen, one a line, until Ctrl-C.")
@limit_option
@json_option
def events(limit: int, follow: bool, **filters: str | None) -> None:
    """List what has happened, newest first."""
    if follow:
        for event in _stream(Client(), filters):
            words = (created(event), event["type"], event["actor"], event["agent_id"], _changes(event, "; "))
            click.echo(json.dumps(event) if wants_json() else "  ".join(map(plain, words)))
        return
    columns: Columns = {
        "When": created,
        "Type": "type",
        "Actor": "actor",
        "Agent": "agent_id",
        "Change": _changes,
    }
    show_list("/events", "events", limit, columns, **filters)


def _changes(event: Json, separator: str = "\n") -> str:
    data = event["data"]
    before, after = data.get("before") or {}, data.get("after") or {}
    # What is created or deleted has only one side.
    sides = [side for side in (before, after) if side]
    lines = [f"{name}: {' → '.join(_short(side.get(name)) for side in sides)}" for name in after | before]
    return separator.join([*lines, *(f"{name}: changed" for name in data.get("omitted", []))])


def _short(value: object) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:79]}…"


def _stream(client: Client, query: dict[str, str | None]) -> Iterator[Json]:
    """Resumes after an outage. When the stream ends with an error, the next request names the cause."""
    has_begun = False
    while True:
        try:
            with client.open("GET", "/events/stream", **query) as lines:
                has_begun, message = True, {}
                for line in lines:
                    if line != b"\n":
                        name, _, value = line.decode(errors="replace").rstrip("\n").partition(": ")
                        message[name] = value
                        continue
                    if "id" in message and "data" in message:
                        yield json.loads(message["data"])
                    query["after"], message = message.get("id", query["after"]), {}
        except (Unavailable, OSError, HTTPException):
            if not has_begun:
                raise
        time.sleep(1)
