"""Reads a posted form."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json
from starlette.datastructures import FormData, UploadFile

from domain.base import clip
from domain.errors import Invalid

Values = dict[str, Any]
Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=BaseModel)


def plain_lines(text: str) -> str:
    """Browsers send every line break as CRLF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class Form:
    data: FormData

    def each(self, name: str) -> list[str]:
        return [plain_lines(value) for value in self.data.getlist(name) if isinstance(value, str)]

    def text(self, name: str) -> str:
        return next(iter(self.each(name)), "")

    def filled(self, name: str) -> list[str]:
        return [value for value in self.each(name) if value.strip()]

    def texts(self, *names: str) -> Values:
        return {name: self.text(name) for name in names}

    def given(self, *names: str) -> Values:
        """The fields that are not blank, so that the others get their defaults."""
        return {name: text for name in names if (text := self.text(name).strip())}

    def rows(self, *names: str) -> list[tuple[str, ...]]:
        return list(zip(*map(self.each, names), strict=False))

    def pairs(self, name: str) -> dict[str, str]:
        return by_name(
            name, [(key, value) for key, value in self.rows(name, f"{name}.value") if key or value]
        )

    def groups(self, name: str) -> list["Form"]:
        """For rows that hold rows, or lack some fields. Each runs from one field of this name to the next."""
        items = self.data.multi_items()
        starts = [position for position, (key, _) in enumerate(items) if key == name]
        return [Form(FormData(items[start:end])) for start, end in pairwise([*starts, len(items)])]

    def cells(self, name: str, *parts: str) -> list[str]:
        return [self.text(name), *(self.text(f"{name}.{part}") for part in parts)]

    def file(self, name: str) -> UploadFile:
        file = self.data.get(name)
        if not isinstance(file, UploadFile) or not file.filename:
            raise Invalid("Choose a file first.")
        return file


def by_name(field: str, rows: Sequence[tuple[str, Any]]) -> Values:
    values = {name.strip(): value for name, value in rows}
    if len(values) < len(rows):
        raise Invalid("{field}: a name is given twice.", field=field)
    return values


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def read_json(field: str, text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(
            "{field}: “{text}” is not JSON: {cause}.", field=field, text=clip(text, 40), cause=str(error)
        ) from None


def as_more(fields: Values) -> str:
    """What a row has no controls for travels with it as JSON."""
    return as_json(fields) if fields else ""


def read_more(field: str, text: str) -> Values:
    if not isinstance(fields := read_json(field, text.strip() or "{}"), dict):
        raise Invalid("{field}: “{text}” is not a JSON object.", field=field, text=clip(text, 40))
    return fields


def rebuilt(
    rows: Sequence[Row],
    stored: Sequence[Stored],
    show: Callable[[Stored], Row],
    read: Callable[[Row], Values],
) -> list[Values]:
    """A row that was not edited gives the stored item exactly, with its line ends and its order of keys."""
    unedited = {as_json(as_submitted(show(item))): item for item in stored}
    return [
        item.model_dump() if (item := unedited.get(as_json(as_submitted(row)))) else read(row) for row in rows
    ]


def split_up(rows: Sequence[str], stored: Sequence[str], separators: str = "\n") -> list[str]:
    """For boxes that hold one item each, where people type several, or press Enter after one.

    A row that was not edited gives the stored item exactly.
    """
    unedited = {plain_lines(item): item for item in stored}
    parts = (
        [unedited[row]] if row in unedited else re.split(f"[{separators}]", row)
        for row in map(plain_lines, rows)
    )
    return list(dict.fromkeys(item for items in parts for item in items if item.strip()))


def as_submitted(value: Any) -> Any:
    """What the browser submits for an unedited field that holds this value, in JSON's types."""
    match value:
        case bool():
            return value
        case list() | tuple():
            return [as_submitted(each) for each in value]
        case dict():
            return {key: as_submitted(each) for key, each in value.items()}
        case set():
            return dict.fromkeys(sorted(value), True)
    return "" if value is None else plain_lines(str(value))
