"""Rows of text: where the header is, and what each column means."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, islice
from typing import Any

from domain import limits
from domain.base import clip
from domain.errors import Invalid, TooLarge
from domain.messages import Message
from domain.suites.imports import names
from domain.suites.imports.assertions import assertion_of_cell
from domain.suites.imports.context import Context
from domain.suites.imports.conversations import messages_in
from domain.suites.imports.documents import json_cell
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.placeholders import placeholders
from domain.suites.imports.values import Unreadable, as_list, as_mapping, near_miss, plain_name

Row = tuple[int, list[str]]

HEADER_ROWS = 50
_LAST_ROW = 2**20
_COLUMNS = 256
_CHECK_COLUMN = re.compile(r"__expected\w*|(must_contain|must_not_contain|checks|calls_json)(?:[_.]?\d+)?")
# Variables, if the input is chosen by an option.
_SHARED_COLUMNS = ("expected", "rule", "critical")
_PROMPTFOO_COLUMNS = (
    *("__expected", "__description", "__prefix", "__suffix"),
    *("__metric", "__threshold", "__provideroutput"),
)
_THRESHOLD_OF = re.compile(r"__expected(\d{0,3}):threshold")
_REMARK_COLUMN = re.compile("(note|remark|comment)s?")
_JSON_LIST = re.compile(r"""\[\s*(["'“]|\]$)""")

csv.field_size_limit(limits.SUITE_BYTES)


def clean_cell(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


class Header(IntEnum):
    """What a row names, if it is the header. The surest comes first."""

    CHECKS = 0
    ANSWERS = 1
    INPUTS = 2
    NONE = 3


def as_header(cells: Iterable[str], options: ImportOptions) -> Header:
    """A header of checks has at least two cells, so that a title such as “Checks” is not taken for one."""
    titles = list(islice(filter(str.strip, cells), _COLUMNS))
    if len(titles) > 1 and any(_CHECK_COLUMN.fullmatch(plain_name(title[:100])) for title in titles):
        return Header.CHECKS
    keys = set(map(names.key_of, titles))
    chosen = [options.input_column] if options.input_column else placeholders(options.template or "")
    has_input = not keys.isdisjoint(map(names.key_of, chosen) if chosen else names.INPUTS)
    if options.expected_column:
        has_answer = names.key_of(options.expected_column) in keys
    else:
        has_answer = not keys.isdisjoint(names.EXPECTED | names.ANSWERS)
    if has_input and has_answer:
        return Header.ANSWERS
    return Header.INPUTS if has_input or (has_answer and len(keys) > 1) else Header.NONE


def find_header(rows: Iterable[Iterable[str]], options: ImportOptions) -> tuple[Header, int]:
    """Its kind and position. A row that names only inputs counts when no better one follows."""
    best = Header.NONE, 0
    for position, cells in enumerate(islice(rows, HEADER_ROWS)):
        if (kind := as_header(cells, options)) < Header.INPUTS:
            return kind, position
        best = min(best, (kind, position))
    return best


def no_header() -> Invalid:
    return Invalid(
        "None of the first {rows} rows is a header. It needs columns such as question and answer, or input "
        "and must_contain. For other names, give the input column and the expected column.",
        rows=HEADER_ROWS,
    )


def check_row_number(number: int) -> None:
    if number > _LAST_ROW:
        raise TooLarge("A table is limited to {limit} rows, empty ones included.", limit=_LAST_ROW)


def csv_rows(text: str, options: ImportOptions) -> Iterator[Row]:
    """Picks the separator that finds a header earliest, so commas inside the cases do not affect it."""
    lines = io.StringIO(text, newline="")

    def header_line(separator: str) -> tuple[bool, bool, int]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        kind, _ = find_header(reader, options)
        return kind == Header.NONE, kind == Header.INPUTS, reader.line_num if kind < Header.INPUTS else 0

    separator = min(",;\t|", key=header_line)
    lines.seek(0)
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
        ):
            check_row_number(number)
            if cells:
                yield number, cells
    except csv.Error:
        raise Invalid(
            "Row {row} has a quotation mark that is not closed, or not doubled inside a quoted cell.",
            row=number + 1,
        ) from None


class Table:
    """Turns each row below the header into the fields that a JSON file would give."""

    def __init__(self, rows: Iterator[Row], context: Context, of_tests: bool = False) -> None:
        """A table `of_tests` is one that a promptfoo configuration names. Its first row is the header."""
        options, top = context.options, list(islice(rows, HEADER_ROWS))
        top = [row for row in top if any(map(str.strip, row[1]))]
        kind, position = find_header((cells for _, cells in top), options)
        if not top or (kind == Header.NONE and not of_tests):
            raise no_header()
        position = 0 if of_tests and kind != Header.CHECKS else position
        number, cells = top[position]
        self._rows = chain(top[position + 1 :], rows)
        if position:
            context.note(
                Message("The rows above the header, row {number}, were not read.", "not_read", number=number)
            )
        self.titles = [clean_cell(cell) for cell in cells]
        while not self.titles[-1]:
            self.titles.pop()
        if len(self.titles) > _COLUMNS:
            raise TooLarge("A table is limited to {limit} columns.", limit=_COLUMNS)
        self.is_promptfoo = of_tests or any(
            plain_name(title).startswith("__expected") for title in self.titles
        )
        self._others_are_vars = self.is_promptfoo or bool(options.input_column or options.template)
        self._known: tuple[str, ...] = _PROMPTFOO_COLUMNS
        if not self.is_promptfoo:
            shared = _SHARED_COLUMNS if self._others_are_vars else ()
            self._known = tuple(each for each in names.COLUMNS if each not in shared)
        self._chosen = plain_name(options.expected_column or "")
        self._columns = [self._field_of(title) for title in self.titles]
        if kind == Header.INPUTS and not of_tests:
            self._require_input_and_check(options)
        for field, key in self._columns:
            if field == "remark":
                context.note(Message("The column “{name}” was not read.", "not_read", name=key))
        # Checks keep the order of their columns' numbers, wherever those stand. Their settings follow.
        ranks = [
            (field in ("__metric", "__config:"), len(title), title.lower())
            for title, (field, _) in zip(self.titles, self._columns, strict=True)
        ]
        self._order = sorted(range(len(ranks)), key=ranks.__getitem__)
        single = Counter(
            (field, key.casefold())
            for field, key in self._columns
            if field and not _CHECK_COLUMN.fullmatch(field)
        )
        for (field, key), count in single.items():
            if count > 1:
                raise Invalid("The header has the column “{column}” twice.", column=key or field)

    def _require_input_and_check(self, options: ImportOptions) -> None:
        """Says once what would be wrong with every row."""
        keys, listed = set(map(names.key_of, self.titles)), clip(", ".join(self.titles), 200)
        for wanted in (options.input_column, options.expected_column):
            if wanted and names.key_of(wanted) not in keys:
                raise Invalid(
                    "There is no column or variable “{name}”, only: {names}.", name=wanted, names=listed
                )
        if not self._others_are_vars and keys.isdisjoint(names.INPUTS):
            raise Invalid("Name the input column: one of {names}.", names=listed)
        if not (options.rubric or options.expected_column or "messages" in keys):
            raise Invalid(
                "None of {names} holds checks or answers. Name the expected column, or give a rubric.",
                names=listed,
            )

    def rows(self) -> Iterator[Row]:
        for number, cells in self._rows:
            if not any(map(str.strip, cells)) or cells == ["```"]:  # The end of a Markdown fence.
                continue
            if list(map(str.strip, cells[: len(self.titles)])) != self.titles:
                yield number, cells

    def _field_of(self, title: str) -> tuple[str, str]:
        """The field that a column fills, and the key within it."""
        name = plain_name(title)
        if not name:
            return "", ""
        if check := _CHECK_COLUMN.fullmatch(name):
            if check[1] and self.is_promptfoo:
                raise Invalid("The header mixes __expected with {column}. Use one of them.", column=title)
            return check[1] or "__expected", ""
        if name == self._chosen and not self.is_promptfoo:
            return "other", title
        known = self._known
        if name in known:
            return name, ""
        for prefix in ("__metadata:", "__config:") if self.is_promptfoo else ("vars.",):
            if title.lower().startswith(prefix):
                return prefix, title[len(prefix) :].strip()
        meant = None if names.key_of(name) in names.INPUTS | names.METADATA else near_miss(name, known)
        if not self._others_are_vars and f"{name}_json" in known and name not in ("user", "metadata"):
            meant = f"{name}_json"
        if meant and (_CHECK_COLUMN.fullmatch(meant) or not self._others_are_vars):
            raise Invalid("The column “{column}” is unknown. Is it {meant}?", column=title, meant=meant)
        if name.startswith("__"):
            raise Invalid("The column “{column}” is unknown.", column=title)
        if not self._others_are_vars and _REMARK_COLUMN.fullmatch(name):
            return "remark", title
        return "vars." if self.is_promptfoo else "other", title

    def fields(self, cells: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those that a case or a test has, and the other cells by their titles."""
        fields: dict[str, Any] = {}
        others: dict[str, Any] = {}
        width = len(self._columns)
        cells = cells + [""] * (width - len(cells))
        for position in [*self._order, *range(width, len(cells))]:
            field, key = self._columns[position] if position < width else ("", "")
            cell = cells[position]
            if isinstance(cell, Unreadable):
                if field not in ("other", "remark"):
                    raise cell.refusal
            # A prefix or suffix keeps its spaces, which separate it from the input.
            elif field not in ("__prefix", "__suffix"):
                cell = clean_cell(cell)
            if field == "other":
                others[key] = cell
            elif field == "vars.":
                fields.setdefault("vars", {})[key] = cell
            elif cell and not field:
                raise Invalid(
                    "Column {column} has a value but no header. If a cell holds the separator, quote it.",
                    column=position + 1,
                )
            elif cell and field != "remark":
                (_add_promptfoo_cell if self.is_promptfoo else _add_our_cell)(fields, field, key, cell)
        return fields, others


def _add_our_cell(fields: dict[str, Any], field: str, key: str, cell: str) -> None:
    match field:
        case _ if field in ("name", "input", "expected", "rule") or field.endswith("_json"):
            target = field.removesuffix("_json")
            if target in fields:
                raise Invalid("Fill in {field} or {field}_json, not both.", field=target)
            if field == "input" and cell[0] == "[":
                fields[target] = messages_in(cell) or cell
            else:
                fields[target] = cell if target == field else json_cell(cell, field)
        case "critical":
            fields[field] = cell
        case "vars":
            fields.setdefault(field, {}).update(as_mapping(json_cell(cell, field), field))
        case "checks":
            fields.setdefault(field, []).extend(as_list(json_cell(cell, field)))
        case _ if _JSON_LIST.match(cell):
            fields.setdefault(field, []).extend(json_cell(cell, field))
        case _:
            items = re.split("[,\n]" if field == "tags" else "\n", cell)
            fields.setdefault(field, []).extend(filter(None, map(str.strip, items)))


def _add_promptfoo_cell(fields: dict[str, Any], field: str, key: str, cell: str) -> None:
    match field:
        case "__expected":
            fields.setdefault("assert", []).append(assertion_of_cell(cell))
        case "__description" | "__threshold":
            fields[field[2:]] = cell
        case "__prefix" | "__suffix":
            fields.setdefault("options", {})[field[2:]] = cell
        case "__provideroutput":
            fields["providerOutput"] = cell
        case "__metric":
            for assertion in fields.get("assert", ()):
                assertion["metric"] = cell
        case "__config:":
            if not (found := _THRESHOLD_OF.fullmatch(key)):
                raise Invalid("The column “{column}” is unknown.", column=field + key)
            for assertion in fields.get("assert", [])[int(found[1] or 1) - 1 :][:1]:
                assertion["threshold"] = cell
        case "__metadata:":
            values = re.split(r"(?<!\\),", cell) if key.endswith("[]") else [cell]
            values = [each.strip().replace("\\,", ",") for each in values]
            fields.setdefault("metadata", {})[key.removesuffix("[]")] = values
