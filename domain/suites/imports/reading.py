"""A file's bytes as cases, or as problems that name the place and the cause."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from domain.errors import Invalid, invalid_fields
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.imports.documents import Located, json_documents, yaml_documents
from domain.suites.imports.native import native_case
from domain.suites.imports.options import ImportOptions, Problem, Unsupported, format_of
from domain.suites.imports.promptfoo import Promptfoo, is_promptfoo_test
from domain.suites.imports.tables import Row, Table, csv_rows
from domain.suites.imports.values import Budget, as_list
from domain.suites.imports.workbooks import Unreadable, xlsx_rows
from domain.suites.suites import StoredCase, Suite, check_size, prepare

_PROBLEMS_IN_A_REFUSAL = 5


class _Enough(Exception):
    """The refusal has all the problems that it can name."""


@dataclass
class Reading:
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_suite(data: bytes, options: ImportOptions) -> Reading:
    """Any problem refuses the whole file; a dry run returns them all instead. Past a limit, both refuse."""
    reader = _Reader(options)
    reading = reader.reading
    try:
        reader.read(data)
    except Invalid as refusal:
        reading.problems.append(Problem.of("", refusal))
    except _Enough:
        pass
    if reading.problems and not options.dry_run:
        raise _refusal(reading.problems)
    return reading


def prepare_import(data: bytes, options: ImportOptions) -> tuple[list[StoredCase], list[Problem], list[str]]:
    reading = read_suite(data, options)
    return prepare(reading.cases), reading.problems, reading.notes


def _refusal(problems: list[Problem]) -> Invalid:
    listed = " ".join(map(str, problems[:_PROBLEMS_IN_A_REFUSAL]))
    if len(problems) > _PROBLEMS_IN_A_REFUSAL:
        return Invalid("Nothing was imported. {problems} A dry run lists every problem.", problems=listed)
    if all(problem.code == Unsupported.code for problem in problems):
        return Unsupported(
            "Nothing was imported. {problems} Skip unsupported checks to import the rest.", problems=listed
        )
    return Invalid("Nothing was imported. {problems}", problems=listed)


def _text(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding or json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise Invalid(
            "Line {line} is not {encoding} text. Save the file as UTF-8, or name its encoding, "
            "such as windows-1252 or windows-1251.",
            line=data.count(b"\n", 0, error.start) + 1,
            encoding=error.encoding,
        ) from None
    except (LookupError, UnicodeError):
        raise Invalid("The encoding “{encoding}” is unknown.", encoding=encoding) from None


class _Reader:
    def __init__(self, options: ImportOptions) -> None:
        self.options = options
        self.reading = Reading()
        self.expanded, self.stored = Budget(), Budget()
        self.promptfoo = Promptfoo({}, options, self.expanded)
        self.places: dict[str, str] = {}
        self.entries = 0

    def read(self, data: bytes) -> None:
        Budget().spend(len(data))
        options = self.options
        kind = "xlsx" if data.startswith(b"PK\x03\x04") else options.format or format_of(options.filename)
        if kind == "xlsx":
            self.read_table(xlsx_rows(data, options.sheet, self.reading.notes))
        elif kind == "csv":
            self.read_table(csv_rows(_text(data, options.encoding)))
        else:
            documents = yaml_documents if kind == "yaml" else json_documents
            for document in documents(_text(data, options.encoding)):
                self.read_document(document)
        if not self.entries:
            raise Invalid("The file has no cases.")

    def read_table(self, rows: Iterator[Row]) -> None:
        table = Table(rows, self.options, self.reading.notes)
        for number, cells in table.rows():
            place = Message("row {number}", "place", number=number)
            try:
                for cell in cells:
                    if isinstance(cell, Unreadable):
                        raise cell.refusal
                fields = table.fields(cells)
            except Invalid as refusal:
                self.count_entry()
                self.add_problem(place, refusal)
            else:
                self.read_entry(place, fields, self.promptfoo if table.is_promptfoo else None)

    def read_document(self, document: Any) -> None:
        promptfoo = None
        if isinstance(document, dict) and "cases" in document:
            if unknown := sorted(document.keys() - Suite.model_fields.keys()):
                raise Invalid("The field {field} is unknown.", field=unknown[0])
            document = document["cases"]
        elif isinstance(document, dict) and document.keys() & {"tests", "defaultTest", "prompts"}:
            promptfoo = Promptfoo(document, self.options, self.expanded)
            unused = document.keys() & {"prompts", "providers", "targets"}
            self.reading.notes += [
                Message("The agent takes the place of “{name}”.", "not_read", name=key)
                for key in sorted(unused)
            ]
            document = document.get("tests")
        entries = as_list(document)
        check_size(len(entries))
        for entry in entries:
            if isinstance(entry, Located):
                place = Message("line {number}", "place", number=entry.line)
            else:
                place = Message("case {number}", "place", number=self.entries + 1)
            if not promptfoo and isinstance(entry, dict) and is_promptfoo_test(entry):
                self.read_entry(place, entry, self.promptfoo)
            else:
                self.read_entry(place, entry, promptfoo)

    def read_entry(self, place: str, entry: Any, promptfoo: Promptfoo | None) -> None:
        self.count_entry()
        problems: list[Invalid] = []
        try:
            if not isinstance(entry, dict):
                raise Invalid("A case must be an object with named fields; other files are never read.")
            if promptfoo:
                for case in promptfoo.cases(entry, problems):
                    self.add_case(place, case)
            else:
                self.add_case(place, native_case(entry, self.options, self.expanded))
        except ValidationError as error:
            problems.append(invalid_fields(error.errors()))
        except Invalid as refusal:
            problems.append(refusal)
        for problem in problems:
            self.add_problem(place, problem)

    def count_entry(self) -> None:
        self.entries += 1
        check_size(self.entries)

    def add_case(self, place: str, case: Case) -> None:
        if case.name in self.places:
            raise Invalid(
                "The name “{name}” is taken by {place}.", name=case.name, place=self.places[case.name]
            )
        if case.name:
            self.places[case.name] = place
        self.stored.spend(len(case.model_dump_json(exclude_defaults=True)))
        self.reading.cases.append(case)
        check_size(len(self.reading.cases))

    def add_problem(self, place: str, refusal: Invalid) -> None:
        problems = self.reading.problems
        problems.append(Problem.of(place, refusal))
        self.stored.spend(len(problems[-1].cause))
        if len(problems) > _PROBLEMS_IN_A_REFUSAL and not self.options.dry_run:
            raise _Enough
