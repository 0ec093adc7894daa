"""Tables and progress on a terminal, and JSON elsewhere."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import Any

import click

from cli.client import Client, Json, given
from domain.errors import Refusal

# A model's text must not reach a terminal as escape sequences.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

MORE = "There are more. --limit 0 shows them all."

# Each heading maps to a key of the row, or to a function of the row.
Columns = Mapping[str, str | Callable[[Json], object]]


class ExitStatus(IntEnum):
    GOOD = 0
    GATE_FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


def plain(value: object) -> str:
    return "" if value is None else _CONTROL.sub("\ufffd", str(value).replace("\r\n", "\n"))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def percent(rate: float | None) -> str:
    if rate is None:
        return "-"
    # Never round to 0% or 100%: that would hide one pass, or one failure, in a thousand.
    return f"{rate:.0%}" if rate in (0, 1) or 0.01 <= rate <= 0.99 else f"{rate:.3%}"


def interval(record: Json, label: str = "") -> str:
    """To follow a rate."""
    return " ({}{} to {})".format(label, *map(percent, record["interval"])) if record["interval"] else ""


def lines_of(*lines: object) -> str:
    """Leaves out what is false, so that a line can be written as `condition and text`."""
    return "\n".join(str(line) for line in lines if line)


def created(record: Json) -> str:
    return f"{record['created_at'][:16].replace('T', ' ')}Z"


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def show(data: object, text: str | Callable[[], str]) -> None:
    if wants_json():
        click.echo(json.dumps(data, indent=2, ensure_ascii=False))
    else:
        click.echo(plain(text if isinstance(text, str) else text()))


def tell(*lines: object) -> None:
    """Prints lines that go with the text, and have no place in JSON."""
    if not wants_json() and (text := lines_of(*lines)):
        click.echo(plain(text))


def show_table(
    key: str, rows: Iterable[Json], columns: Columns, *, record: Json | None = None, empty: str = ""
) -> None:
    """As JSON, it is `record` if the rows are a part of one."""
    rows = list(rows)
    if wants_json() or not rows:
        show(record or {key: rows}, empty or f"No {key}.")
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
    Console().print(table)


def show_list(
    route: str,
    key: str,
    limit: int,
    layout: Columns | Callable[[Json], str],
    /,
    noun: str | None = None,
    hint: str | None = None,
    **query: Any,
) -> None:
    """A table, or a paragraph for each row. `hint` says what to do when there is nothing to list."""
    # One more than is shown tells whether there are more.
    found = list(Client().each(route, key, limit and limit + 1, **query))
    rows, noun = found[: limit or None], noun or key.replace("_", " ")
    empty = f"No {noun} match." if given(**query) else f"No {noun}. {hint or ''}".strip()
    if callable(layout):
        show({key: rows}, lambda: "\n\n".join(map(layout, rows)) or empty)
    else:
        show_table(key, rows, layout, empty=empty)
    tell(len(found) > len(rows) and MORE)


def download(client: Client, route: str, format: str, output: str) -> None:
    """Reads the whole response first, so that a broken connection cannot truncate an existing file."""
    write(client.read("GET", route, format=format), output)


def write(data: bytes, output: str) -> None:
    try:
        with click.open_file(output, "wb") as file:
            file.write(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal("{file} cannot be written: {cause}.", file=output, cause=error.strerror) from None
