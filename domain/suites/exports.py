"""A suite as a file that imports back unchanged."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from domain.errors import Invalid
from domain.suites.imports.documents import YAML_BARE, YAML_NULLS
from domain.suites.imports.names import COLUMNS
from domain.suites.imports.options import SuiteFormat

Fields = dict[str, Any]

MEDIA_TYPES: dict[SuiteFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "yaml": "application/yaml",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_ALWAYS = {"name", "input", "must_contain"}
_XLSX_CELL_CHARACTERS = 32_767
# What a spreadsheet would run as a formula, or xlsx would take for one of its escapes or for rich text.
_RISKY = re.compile(r"^[=+\-@＝＋－＠]|^<r>|_x[0-9A-Fa-f]{4}|x005F_")
_UNSAFE_IN_JSON = re.compile(r"_(?=x[0-9A-Fa-f]{4})|(?<=x005F)_|[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
# YAML 1.1 parsers read more plain strings as booleans, numbers and dates than 1.2 parsers do.
_YAML_1_1 = yaml.resolver.Resolver()


def export_suite(bodies: Sequence[str], format: SuiteFormat) -> bytes:
    """`bodies` are the cases as they are stored: JSON, on one line each."""
    if format == "jsonl":
        return "".join(f"{body}\n" for body in bodies).encode()
    if format == "json":
        return ('{"cases": [\n' + ",\n".join(bodies) + "\n]}\n").encode()
    cases = [json.loads(body) for body in bodies]
    return as_yaml({"cases": cases}) if format == "yaml" else {"csv": _csv, "xlsx": _xlsx}[format](cases)


def _is_plain(text: str) -> bool:
    return text == text.strip() and text.replace("\n", "").isprintable() and not _RISKY.search(text)


def _json_cell(value: Any) -> str:
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _cells(case: Fields) -> dict[str, str]:
    """Text where a cell can hold it safely and exactly, and JSON where not."""
    cells = {}
    for field, value in case.items():
        if f"{field}_json" in COLUMNS:
            # An import reads a list of messages from a plain cell too.
            if isinstance(value, str) and _is_plain(value) and not (field == "input" and value[0] == "["):
                cells[field] = value
            else:
                cells[f"{field}_json"] = _json_cell(value)
        elif isinstance(value, list) and all(_fits_a_line(item, field) for item in value):
            cells[field] = "\n".join(value)
        else:
            cells[field] = _json_cell(value)
    return cells


def _fits_a_line(item: Any, field: str) -> bool:
    if not isinstance(item, str) or item[:1] in ("", "[") or "\n" in item:
        return False
    return _is_plain(item) and not (field == "tags" and "," in item)


def _table(cases: list[Fields]) -> Iterator[list[str]]:
    if trajectory := next((case for case in cases if case.get("kind") == "trajectory"), None):
        raise Invalid(
            "A table cannot hold the trajectory case “{name}”. Choose JSON, JSON Lines or YAML.",
            name=trajectory.get("name", ""),
        )
    rows = [_cells(case) for case in cases]
    used = _ALWAYS.union(*rows)
    header = [column for column in COLUMNS if column in used]
    yield header
    for row in rows:
        cells = [row.get(column, "") for column in header]
        if cells == header:  # An import would skip this row as a repeated header.
            cells[header.index("must_contain")] = '["must_contain"]'
        yield cells


def _csv(cases: list[Fields]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(_table(cases))
    # Without a BOM, Excel reads the file in a legacy code page.
    return text.getvalue().encode("utf-8-sig")


def _xlsx(cases: list[Fields]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Cases")
        sheet.freeze_panes(1, 0)
        # The Text format keeps what is typed later, such as 007 or 1/2, from becoming a number.
        sheet.set_column(0, len(COLUMNS), 40, book.add_format({"num_format": "@", "text_wrap": True}))
        for row, cells in enumerate(_table(cases)):
            for column, cell in enumerate(cells):
                if len(cell) > _XLSX_CELL_CHARACTERS:
                    raise Invalid(
                        "The case “{name}” does not fit in an xlsx cell, which holds {limit} characters. "
                        "Choose another format.",
                        name=cases[row - 1].get("name", ""),
                        limit=_XLSX_CELL_CHARACTERS,
                    )
                if cell:
                    sheet.write_string(row, column, cell)
    return file.getvalue()


def as_yaml(document: Fields) -> bytes:
    def events() -> Iterator[yaml.Event]:
        yield from (yaml.StreamStartEvent(), yaml.DocumentStartEvent())
        yield from _yaml_events(document)
        yield from (yaml.DocumentEndEvent(), yaml.StreamEndEvent())

    text: str = yaml.emit(events(), Dumper=yaml.CSafeDumper, allow_unicode=True, width=-1)
    return text.encode()


def _yaml_events(value: Any) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, item in value.items():
            yield from _yaml_events(key)
            yield from _yaml_events(item)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _yaml_events(item)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        yield yaml.ScalarEvent(None, None, (True, True), value, style=_yaml_style(value))
    else:
        yield yaml.ScalarEvent(None, None, (True, True), json.dumps(value))


def _yaml_style(text: str) -> str | None:
    if not text.replace("\n", "").isprintable() or text in YAML_NULLS or YAML_BARE.fullmatch(text):
        return '"'
    if "\n" in text:
        return "|"
    return None if _YAML_1_1.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str") else '"'
