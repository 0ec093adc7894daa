"""Tables and progress on a terminal, and JSON elsewhere."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import click

from cli.client import Client, Json
from domain.errors import Refusal

# A model's text must not reach a terminal as escape sequences.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# Each heading maps to a key of the row, or to a function of the row.
Columns = Mapping[str, str | Callable[[Json], object]]


class ExitStatus(IntEnum):
    GOOD = 0
    GATE_FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


def plain(value: object) -> str:
    return "" if value is None else _CONTROL.sub("\ufffd", str(value).replace("\r\n", "\n"))


def percent(rate: float | None) -> str:
    if rate is None:
        return "-"
    # Never round to 0% or 100%: that would hide one pass, or one failure, in a thousand.
    return f"{rate:.0%}" if rate in (0, 1) or 0.01 <= rate <= 0.99 else f"{rate:.3%}"


def created(record: Json) -> str:
    return f"{record['created_at'][:16].replace('T', ' ')}Z"


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def show(data: object, text: str | Callable[[], str]) -> None:
    if wants_json():
        click.echo(json.dumps(data, indent=2, ensure_ascii=False))
    else:
        click.echo(plain(text if isinstance(text, str) else text()))


def show_table(key: str, rows: Iterable[Json], columns: Columns) -> None:
    if wants_json():
        show({key: list(rows)}, "")
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in columns:
        table.add_column(heading, overflow="fold", no_wrap=heading == "Id")
    for row in rows:
        cells = (row[column] if isinstance(column, str) else column(row) for column in columns.values())
        table.add_row(*(Text(plain(cell)) for cell in cells))
    Console().print(table if table.rows else f"No {key.replace('_', ' ')}.")


def show_list(route: str, key: str, limit: int, columns: Columns, **query: object) -> None:
    show_table(key, Client().each(route, key, limit, **query), columns)


def follow(client: Client, route: str, record: Json, describe: Callable[[Json], str]) -> Json:
    """Waits for a record to end, through short outages, with a status line on a terminal."""
    if record["status"] != "running":
        return record
    with _note_on_interrupt(record["id"]), _status_line() as update:
        announced, updates = None, client.follow(route, record, 0.5 if sys.stderr.isatty() else 3)
        while (record := next(updates))["status"] == "running":
            waiting_on = record.get("waiting_on")
            update(describe(record) + (f", waiting: {waiting_on}" if waiting_on else ""))
            if waiting_on and waiting_on != announced and not sys.stderr.isatty():
                click.echo(f"Waiting: {(announced := waiting_on)}.", err=True)
    return record


@contextmanager
def _note_on_interrupt(work_id: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo(f"\nStopped waiting, but {work_id} goes on in the service.", err=True, nl=False)
        raise


@contextmanager
def _status_line() -> Iterator[Callable[[str], Any]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(plain(text)))


def download(client: Client, route: str, format: str, output: str) -> None:
    """Reads the whole response first, so that a broken connection cannot truncate an existing file."""
    data = client.read("GET", route, format=format)
    try:
        with click.open_file(output, "wb") as file:
            file.write(data)
    except OSError as error:
        raise Refusal("{file} cannot be written: {cause}.", file=output, cause=error.strerror) from None
