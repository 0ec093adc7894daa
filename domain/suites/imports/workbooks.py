"""The rows of an xlsx workbook, each cell as the text that a spreadsheet shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from domain.errors import Invalid, Refusal
from domain.messages import Message
from domain.suites.imports.context import Context
from domain.suites.imports.number_formats import formatted
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.tables import Header, Row, as_header, check_row_number, find_header, no_header
from domain.suites.imports.values import Budget, Unreadable

_CELL_BYTES = 8
_CONTROL = re.compile("_x(00[01][0-9A-F])_")
# A streamed sheet reports neither of these, and both would read as empty cells.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def xlsx_rows(data: bytes, context: Context, wanted: str | None) -> Iterator[Row]:
    """`wanted` is a sheet's name or number."""
    import openpyxl  # With NumPy, it would slow the start of every process that can import a suite.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            Budget().spend(sum(member.file_size for member in archive.infolist()))
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            sheet = _choose_sheet(book.worksheets, wanted, context.options)
            for each in book:
                if each is not sheet:
                    context.note(Message("The sheet “{name}” was not read.", "not_read", name=each.title))
            yield from _rows(sheet, archive.read(sheet._worksheet_path), context.options)
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # A damaged workbook fails in openpyxl with errors of every class.
        raise Invalid(
            "The file is not a readable xlsx workbook ({cause}). Save it as xlsx, without a password.",
            cause=str(error),
        ) from None


def _choose_sheet(sheets: list[Any], wanted: str | None, options: ImportOptions) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some writers state a size that is too small.
        if sheet.title == wanted:
            return sheet
    if wanted:
        if numbered := [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]:
            return numbered[0]
        names = ", ".join(sheet.title for sheet in sheets)
        raise Invalid("There is no sheet “{sheet}”, only: {sheets}.", sheet=wanted, sheets=names)
    headers = {sheet: _header(sheet, options) for sheet in sheets if sheet.sheet_state == "visible"}
    best = min(headers.values(), default=Header.NONE)
    found = [sheet for sheet, header in headers.items() if header == best != Header.NONE]
    if len(found) > 1:
        names = ", ".join(sheet.title for sheet in found)
        raise Invalid("Several sheets hold cases: {sheets}. Name the one to read.", sheets=names)
    if not found:
        raise no_header()
    return found[0]


def _header(sheet: Any, options: ImportOptions) -> Header:
    return find_header(((str(cell or "") for cell in row) for row in sheet.values), options)[0]


def _rows(sheet: Any, xml: bytes, options: ImportOptions) -> Iterator[Row]:
    from openpyxl.utils import range_boundaries

    if formula := _UNCALCULATED.search(xml):
        raise Invalid(
            "The formula in cell {cell} has no result yet. Open the workbook in a spreadsheet and save it.",
            cell=formula[1].decode(),
        )
    merges: dict[int, list[tuple[int, int]]] = {}
    for area in _MERGED.findall(xml):
        column, top, _, bottom = range_boundaries(area.decode())
        merges.setdefault(top, []).append((column - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    budget = Budget()
    for number, row in enumerate(sheet.iter_rows(), 1):
        check_row_number(number)
        cells = ["" if cell.value is None else _shown(cell) for cell in row]
        if any(cells):
            # A cell that is merged downwards belongs to each of its rows.
            carried = {column: merge for column, merge in carried.items() if merge[1] >= number}
            for column, (text, _) in carried.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
            for column, bottom in merges.get(number, ()):
                if column < len(cells) and as_header(cells, options) > Header.ANSWERS:
                    carried[column] = cells[column], bottom
            yield number, cells
        budget.spend(sum(map(len, cells)) + _CELL_BYTES * len(cells))


def _shown(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return _unreadable(
            value, Invalid("Cell {cell} holds the error {value}.", cell=cell.coordinate, value=value)
        )
    if isinstance(value, str):
        return _CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    style = cell.number_format.replace("\\", "")
    if isinstance(value, date | time | timedelta):
        if isinstance(value, datetime) and style.lower() == "yyyy-mm-dd":
            return value.date().isoformat()
    elif style.lower() in ("general", "@"):
        # Spreadsheets keep 15 digits, and turn the rest of a longer number into zeros.
        if abs(value) < 1e15:
            return format(Decimal(f"{value:.15g}"), "f")
    elif (text := formatted(value, cell.number_format)) is not None:
        return text
    return _unreadable(
        str(value).removesuffix(" 00:00:00"),
        Invalid(
            "Cell {cell} holds {value} in the format “{style}”, so its exact text is not known. "
            "Format the cell as Text and type it again.",
            cell=cell.coordinate,
            value=str(value),
            style=style,
        ),
    )


def _unreadable(text: str, refusal: Invalid) -> Unreadable:
    cell = Unreadable(text)
    cell.refusal = refusal
    return cell
