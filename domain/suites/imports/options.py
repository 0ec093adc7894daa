"""What an import is asked, and what it answers."""

from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from domain.base import Model, Note, Text, Translatable, clip, storable
from domain.errors import Invalid, Refusal

SuiteFormat = Literal["csv", "json", "jsonl", "yaml", "xlsx"]
Grade = Literal["reference", "equals", "contains", "number"]

EXTENSIONS: dict[str, SuiteFormat] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}


def format_of(filename: str) -> SuiteFormat:
    if known := EXTENSIONS.get(PurePath(filename).suffix.lower()):
        return known
    raise Invalid(
        "format: the file name “{filename}” does not tell it. Choose csv, json, jsonl, yaml or xlsx.",
        filename=filename,
    )


class ImportOptions(Model):
    filename: Text = ""
    """Its extension gives the format, when that is absent."""
    format: SuiteFormat | None = None
    input_column: Text | None = None
    """The column or variable that holds the input."""
    template: Text | None = None
    """The input, with {{name}} for a column or variable."""
    expected_column: Text | None = None
    """The column or variable that holds the expected answer."""
    grade: Grade | None = None
    """How an answer is compared with the expected one. By default, `reference`: the judge does it."""
    rubric: Note | None = None
    """What the judge asks of the answer, in each case that has no check and no expected answer."""
    sheet: Text | None = None
    """The sheet to read, when several in a workbook hold cases."""
    encoding: Text | None = None
    """For text that is not Unicode, such as windows-1251."""
    skip_unsupported: bool = False
    """Leave out the checks that cannot be honoured, and the cases that then have none. Each is listed."""
    merge: bool = False
    """Add to the suite. A case replaces the one with its name."""
    dry_run: bool = False
    """Save nothing, and list every problem."""

    @model_validator(mode="after")
    def _one_source_of_input(self) -> Self:
        if self.input_column and self.template:
            raise Invalid("give input_column or template, not both")
        return self


class Unsupported(Invalid):
    """A check or a case that cannot be honoured, and that `skip_unsupported` may leave out."""

    code = "unsupported_check"


def not_with(check: str, setting: str) -> Unsupported:
    return Unsupported("{type} with {setting} is not supported.", type=check, setting=clip(setting, 60))


class LeftOut(Invalid):
    """A record that its own file says is not in use."""


class Problem(Model):
    place: Translatable
    """Such as “row 7”; empty when the whole file is at fault."""
    cause: str
    code: str
    refusal: Any = Field(default=None, exclude=True, repr=False)
    """The cause as a template and values, for pages to translate."""

    @classmethod
    def of(cls, place: str, refusal: Refusal) -> Self:
        cause = storable(clip(str(refusal), 600))
        return cls(place=place, cause=cause, code=refusal.code, refusal=refusal.with_traceback(None))


def by_cause(problems: list[Problem]) -> str:
    """Each cause once, after all its places."""
    places: dict[str, list[str]] = {}
    for problem in problems:
        places.setdefault(problem.cause, []).append(problem.place)
    return " ".join(f"{'; '.join(each)}: {cause}" if any(each) else cause for cause, each in places.items())


class ImportReport(Model):
    agent_id: str
    saved: bool
    revision: str | None
    """Of the suite that the agent has now."""
    size: int
    """How many cases were read."""
    skipped_checks: int
    added: int = 0
    changed: int = 0
    removed: int = 0
    removed_names: list[str] = Field(default_factory=list)
    """The first 100 of the suite's cases that the import drops, or would drop."""
    problems: list[Problem]
    notes: list[Translatable]
    """How the file was read, and which parts of it were left out."""
