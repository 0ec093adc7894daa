"""A file's bytes as cases, or as problems that name the place and the cause."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from domain.base import clip, replace
from domain.errors import Invalid, TooLarge, invalid_fields
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.imports.context import Context, Opener
from domain.suites.imports.datasets import Dataset
from domain.suites.imports.documents import Located, decode, json_documents, yaml_documents
from domain.suites.imports.merging import named_for_merge
from domain.suites.imports.named_files import content, read_files
from domain.suites.imports.names import INPUTS, key_of
from domain.suites.imports.options import (
    EXTENSIONS,
    ImportOptions,
    LeftOut,
    Problem,
    Unsupported,
    by_cause,
    format_of,
)
from domain.suites.imports.promptfoo import TEST_KEYS, Promptfoo, is_promptfoo_config, is_promptfoo_test
from domain.suites.imports.tables import Row, Table, csv_rows
from domain.suites.imports.values import Budget, as_list
from domain.suites.imports.workbooks import xlsx_rows
from domain.suites.suites import StoredCase, Suite, check_size, prepare

# What pydantic-evals writes beside `cases`.
_DATASET_FIELDS = {"name", "evaluators", "report_evaluators", "$schema"}
# Where Langfuse, DeepEval and others put the list.
_LISTS = ("data", "items", "goldens", "examples", "samples")
_PROBLEMS_IN_A_REFUSAL = 5


class _Enough(Exception):
    """The refusal has all the problems that it can name."""


@dataclass
class Reading:
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_suite(data: bytes, options: ImportOptions, opener: Opener | None = None) -> Reading:
    """Any problem refuses the whole file; a dry run returns them all instead. Past a limit, both refuse."""
    reading = _read(data, options, opener)
    if not reading.problems or options.dry_run:
        return reading
    problems = reading.problems
    listed = by_cause(problems[:_PROBLEMS_IN_A_REFUSAL])
    if len(problems) > _PROBLEMS_IN_A_REFUSAL:
        listed += " A dry run lists every problem."
    if any(problem.code != Unsupported.code for problem in problems):
        raise Invalid("Nothing was imported. {problems}", problems=listed)
    if not options.skip_unsupported and _reads(data, replace(options, skip_unsupported=True), opener):
        listed += " Skip unsupported checks to import the rest."
    raise Unsupported("Nothing was imported. {problems}", problems=listed)


def _read(data: bytes, options: ImportOptions, opener: Opener | None) -> Reading:
    reader = _Reader(Context(options, opener))
    reading = reader.reading
    try:
        reader.read(data)
    except Invalid as refusal:
        reading.problems.append(Problem.of("", refusal))
    except _Enough:
        pass
    reading.notes = reader.context.notes
    return reading


def _reads(data: bytes, options: ImportOptions, opener: Opener | None) -> bool:
    try:
        return not _read(data, options, opener).problems
    except TooLarge:
        return False


def prepare_import(
    data: bytes, options: ImportOptions, existing: Sequence[str] = ()
) -> tuple[list[StoredCase], list[Problem], list[str]]:
    """`existing` are the stored cases that these will be merged into."""
    reading = read_suite(data, options)
    cases = named_for_merge(reading.cases, existing) if existing else reading.cases
    rows = prepare(cases)
    Budget().spend(sum(len(row.body) for row in rows))
    return rows, reading.problems, reading.notes


def _within(file: str, place: Message) -> Message:
    return Message("{file}, {place}", "place", file=file, place=place) if file else place


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context, self.options = context, context.options
        self.reading = Reading()
        self.dataset, self.promptfoo = Dataset(context), Promptfoo({}, context)
        self.places: dict[str, str] = {}
        self.left_out: list[Problem] = []
        self.entries = 0

    def read(self, data: bytes) -> None:
        Budget().spend(len(data))
        options = self.options
        kind = "xlsx" if data.startswith(b"PK\x03\x04") else options.format or format_of(options.filename)
        if kind in ("xlsx", "csv"):
            self.read_table(self.rows(data, kind, options.sheet))
        else:
            documents = yaml_documents if kind == "yaml" else json_documents
            for document in documents(decode(data, options.encoding)):
                self.read_document(document)
        self.end_conversations(self.promptfoo)
        if self.reading.cases or self.reading.problems:
            return
        if self.left_out:
            first = self.left_out[0]
            raise Invalid(
                "Every case was left out. The first, {place}: {cause}",
                place=first.place,
                cause=first.refusal.message,
            )
        raise Invalid("The file has no cases.")

    def rows(self, data: bytes, kind: str | None, sheet: str | None) -> Iterator[Row]:
        if kind == "xlsx":
            return xlsx_rows(data, self.context, sheet)
        return csv_rows(decode(data, self.options.encoding), self.options)

    def read_table(self, rows: Iterator[Row], config: Promptfoo | None = None, file: str = "") -> None:
        table, promptfoo = Table(rows, self.context, of_tests=bool(config)), config or self.promptfoo

        def cases(place: str, cells: list[str], problems: list[Invalid]) -> Iterable[Case]:
            own, others = table.fields(cells)
            if not table.is_promptfoo:
                return [self.dataset.row(own, others)]
            promptfoo.reserve(1)
            return promptfoo.cases(place, own, problems)

        for number, cells in table.rows():
            self.count_entry()
            place = _within(file, Message("row {number}", "place", number=number))
            self.attempt(place, partial(cases, place, cells))

    def read_document(self, document: Any) -> None:
        dataset = self.dataset
        if isinstance(document, dict):
            if "cases" in document:
                if unknown := sorted(document.keys() - Suite.model_fields.keys() - _DATASET_FIELDS):
                    raise Invalid("The field {field} is unknown.", field=unknown[0])
                if document.get("report_evaluators"):
                    self.context.note(Message("“{name}” was not read.", "not_read", name="report_evaluators"))
                dataset, document = Dataset(self.context, document.get("evaluators")), document["cases"]
            elif is_promptfoo_config(document) and not _is_record(document):
                config = Promptfoo(document, self.context)
                self.read_entries(config.tests(), dataset, config)
                self.end_conversations(config)
                config.prompts.report()
                return
            elif not document.keys().isdisjoint(_LISTS) and not _is_record(document):
                document = self.list_in(document)
        self.read_entries(as_list(document), dataset)

    def list_in(self, document: dict[str, Any]) -> Any:
        chosen = next((key for key in _LISTS if isinstance(document.get(key), list)), None)
        for key, value in document.items():
            if chosen and key != chosen and value and isinstance(value, list):
                self.context.note(Message("“{name}” was not read.", "not_read", name=clip(key, 60)))
        return document[chosen] if chosen else document

    def read_entries(
        self, entries: list[Any], dataset: Dataset, config: Promptfoo | None = None, file: str = ""
    ) -> None:
        def cases(place: str, entry: Any, problems: list[Invalid]) -> Iterable[Case]:
            if config and not file and (path := _path_of_tests(entry)):
                self.read_tests(path, config)
                return []
            if not isinstance(entry, dict):
                raise Invalid("A case must be an object with named fields.")
            if config or is_promptfoo_test(entry):
                return (config or self.promptfoo).cases(place, entry, problems)
            return [dataset.record(entry)]

        check_size(len(entries))
        if config:
            config.reserve(len(entries))
        for entry in entries:
            self.count_entry()
            if isinstance(entry, Located):
                place = _within(file, Message("line {number}", "place", number=entry.line))
            else:
                place = _within(file, Message("case {number}", "place", number=self.entries))
            if config and not file and _path_of_tests(entry):
                place = Message("{name}", "place", name="tests")
            self.attempt(place, partial(cases, place, entry))

    def read_tests(self, path: str, config: Promptfoo) -> None:
        path, sheet = path.rsplit("#", 1) if ".xlsx#" in path else (path, self.options.sheet or "1")
        for name, data in read_files(path, self.context):
            file = PurePosixPath(name)
            if (kind := EXTENSIONS.get(file.suffix.lower())) in ("csv", "xlsx"):
                self.read_table(self.rows(data, kind, sheet), config, name)
            else:
                tests = as_list(content(name, data, self.context))
                self.read_entries([_as_test(each, file.parent) for each in tests], self.dataset, config, name)

    def end_conversations(self, promptfoo: Promptfoo) -> None:
        def cases(turns: list[dict[str, Any]], _: list[Invalid]) -> list[Case]:
            return [promptfoo.conversation(turns)]

        for place, turns in promptfoo.conversations.values():
            self.attempt(place, partial(cases, turns))

    def attempt(self, place: str, cases: Callable[[list[Invalid]], Iterable[Case]]) -> None:
        """Adds one entry's cases, or its problems, or a note that it was left out."""
        problems: list[Invalid] = []
        try:
            for case in cases(problems):
                self.add_case(place, case)
        except ValidationError as error:
            problems.append(invalid_fields(error.errors()))
        except Invalid as refusal:
            if isinstance(refusal, LeftOut) or (
                isinstance(refusal, Unsupported) and self.options.skip_unsupported
            ):
                self.left_out.append(Problem.of(place, refusal))
                self.context.note(
                    Message("Left out, {place}: {cause}", "left_out", place=place, cause=refusal.message)
                )
            else:
                problems.append(refusal)
        for problem in {str(each): each for each in problems}.values():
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
        self.reading.cases.append(case)
        check_size(len(self.reading.cases))

    def add_problem(self, place: str, refusal: Invalid) -> None:
        problems = self.reading.problems
        problems.append(Problem.of(place, refusal))
        self.context.stored.spend(len(problems[-1].cause))
        if len(problems) > _PROBLEMS_IN_A_REFUSAL and not self.options.dry_run:
            raise _Enough


def _is_record(document: dict[str, Any]) -> bool:
    """One line of a dataset, which may well have a field named `tests` or `data`."""
    return any(key_of(key) in INPUTS for key in document)


def _path_of_tests(entry: Any) -> str | None:
    path = entry.get("path") if isinstance(entry, dict) else entry
    return path if isinstance(path, str) else None


def _as_test(entry: Any, folder: PurePosixPath) -> Any:
    """In a file of tests, an object with none of a test's fields is its variables."""
    if not isinstance(entry, dict):
        return entry
    if not any(key in TEST_KEYS or key.startswith("__") for key in entry):
        return {"vars": entry}
    if isinstance(entry.get("vars"), str | list):  # Only these paths start from the file of tests.
        entry["vars"] = [
            str(folder / each) if isinstance(each, str) and "://" not in each else each
            for each in as_list(entry["vars"])
        ]
    return entry
