"""Reads a posted form, and merges it three-way with a record that someone else may have changed."""

from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData, UploadFile

from domain.base import digest
from domain.errors import Invalid

Values = dict[str, Any]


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
        rows = [(key.strip(), value) for key, value in self.rows(name, f"{name}.value") if key or value]
        if len(dict(rows)) < len(rows):
            raise Invalid("{field}: a name is given twice.", field=name)
        return dict(rows)

    def file(self, name: str) -> UploadFile:
        file = self.data.get(name)
        if not isinstance(file, UploadFile) or not file.filename:
            raise Invalid("Choose a file first.")
        return file


@dataclass(frozen=True)
class Clash:
    field: str
    mine: Any
    theirs: Any

    @property
    def choice(self) -> str:
        """The name of its radio buttons. It hashes their value, so a newer edit asks again."""
        return f"keep.{self.field}.{_hash(self.theirs)}"


class Collision(Exception):
    def __init__(self, clashes: list[Clash]) -> None:
        self.clashes = clashes


def fingerprint(values: Values) -> str:
    """A form carries this as `seen`, so that a save can tell who changed which field."""
    return " ".join(f"{field}={_hash(value)}" for field, value in values.items())


def touched(form: Form, mine: Values) -> Values:
    seen = form.text("seen").split()
    return {field: value for field, value in mine.items() if f"{field}={_hash(value)}" not in seen}


def merged(form: Form, mine: Values, theirs: Values) -> Values:
    """The user's changes. Where someone else changed the same field, the user must have chosen."""
    changes, their_changes = touched(form, mine), touched(form, theirs)
    clashes = [
        Clash(field, value, theirs[field])
        for field, value in changes.items()
        if field in their_changes and _hash(value) != _hash(theirs[field])
    ]
    if not all(form.text(clash.choice) for clash in clashes):
        raise Collision(clashes)
    for clash in clashes:
        choice = form.text(clash.choice)
        if choice == "theirs":
            del changes[clash.field]
        elif choice == "both" and isinstance(clash.mine, list):
            changes[clash.field] = clash.theirs + [each for each in clash.mine if each not in clash.theirs]
    return changes


def _hash(value: Any) -> str:
    return digest(_as_submitted(value))[:12]


def _as_submitted(value: Any) -> Any:
    """What the browser submits for an unedited field that holds this value."""
    if isinstance(value, list | tuple):
        return [_as_submitted(each) for each in value]
    if isinstance(value, dict):
        return _as_submitted(list(value.items()))
    return "" if value is None else plain_lines(str(value))
