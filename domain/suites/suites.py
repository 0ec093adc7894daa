"""A suite: uniquely named cases, identified by their content."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic import Field, ValidationError, field_validator

from domain import limits
from domain.agents.definitions import Bindings
from domain.base import Model, Record, Text, clip, digest, replace
from domain.edits import ignoring
from domain.errors import Invalid, TooLarge, invalid_fields
from domain.paging import Paging
from domain.runs.tools import mcp_prefix
from domain.suites.cases import Case
from domain.suites.checks import fold

MOST_NAMES = 100
"""How many cases the answer to a change names. Its diff has them all."""
_CHUNK = 128


class StoredCase(NamedTuple):
    """A case's database row. Plain values, so that a subprocess can prepare a large suite."""

    id: int
    name: str
    body: str
    search: str
    skipped_checks: int
    borrowed_tools: tuple[str, ...] = ()
    """Not a column."""


class SuiteSummary(Record):
    agent_id: str
    revision: str | None = None
    size: int = 0
    skipped_checks: int = 0
    updated_at: datetime | None = None


class Suite(SuiteSummary):
    cases: list[Case]


class SuiteChange(SuiteSummary):
    """A suite, and how it differs from the one before. A case is known by its name."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    removed_names: list[str] = Field(default_factory=list)
    """The first 100. The revision's diff has them all."""


class ChangedSuite(SuiteChange, Suite):
    pass


def check_size(cases: int) -> None:
    if cases > limits.SUITE_CASES:
        raise TooLarge("A suite is limited to {limit} cases.", limit=limits.SUITE_CASES)


def name_from_input(case: Case) -> str:
    return clip(" ".join(case.question[:400].split()), 60) or "case"


def names_for(case: Case) -> list[str]:
    """For one that has none: the usual name, and a spare. Both follow the content, so a repeat is noticed."""
    usual = name_from_input(case)
    return [usual, f"{usual} ({digest(stored_case(case).body)[:8]})"]


def with_unique_names(cases: Sequence[Case]) -> list[Case]:
    given = Counter(case.name for case in cases if case.name)
    if repeated := next((name for name, count in given.items() if count > 1), None):
        raise Invalid("cases: more than one case has the name “{name}”.", name=repeated)
    taken, uses, named = set(given), Counter[str](), []
    for case in cases:
        if not case.name:
            name = stem = name_from_input(case)
            while name in taken:
                uses[stem] += 1
                name = f"{stem} ({uses[stem] + 1})"
            taken.add(name)
            case = replace(case, name=name)
        named.append(case)
    return named


def content_id(content: object) -> int:
    """Fits a bigint."""
    return int(digest(content), 16) >> 65


def stored_case(case: Case) -> StoredCase:
    if len(case.vars) > 1:
        case = replace(case, vars=dict(sorted(case.vars.items())))
    body = case.model_dump_json(exclude_defaults=True)
    search = fold("\n".join([case.name, *case.tags, case.question[:1000]]))
    return StoredCase(
        content_id(body),
        case.name,
        body,
        search,
        len(case.skipped_checks),
        tuple(sorted(case.borrowed_tools)),
    )


def prepare(cases: Sequence[Case]) -> list[StoredCase]:
    check_size(len(cases))
    return [stored_case(case) for case in with_unique_names(cases)]


def require_tools(rows: Iterable[StoredCase], *owners: Bindings) -> None:
    """A misspelt name would make a mock that never answers, or a check that cannot fail."""
    functions = {function.name for owner in owners for function in owner.functions}
    # Only a worker can ask an MCP server for its tools.
    servers = tuple(mcp_prefix(server) for owner in owners for server in owner.mcp_servers)
    for row in rows:
        for tool in row.borrowed_tools:
            if tool not in functions and not tool.startswith(servers):
                raise unknown_tool(row.name, tool)


def unknown_tool(case: str, tool: str) -> Invalid:
    return Invalid(
        "The case “{name}” names the tool “{tool}”, which neither it nor the agent has.",
        name=case,
        tool=tool,
        code="unknown_tool",
    )


def revision_of(case_ids: Sequence[int]) -> str:
    return digest(case_ids)[:16]


def chunked(case_ids: list[int]) -> tuple[list[list[int]], list[int]]:
    """Chunks and the rest. An id itself says where a chunk ends, so an edit leaves other chunks alone."""
    ends = [position for position, case_id in enumerate(case_ids, 1) if case_id % _CHUNK == 0]
    chunks = [case_ids[start:end] for start, end in pairwise([0, *ends])]
    return chunks, case_ids[max(ends, default=0) :]


class SuiteEdit(Model):
    cases: list[Case]

    _read_only = ignoring(*SuiteChange.model_fields)

    @field_validator("cases", mode="before")
    @classmethod
    def _check_size_first(cls, cases: Any) -> Any:
        check_size(len(cases) if isinstance(cases, list) else 0)
        return cases


def prepare_edit(body: bytes) -> list[StoredCase]:
    try:
        return prepare(SuiteEdit.model_validate_json(body).cases)
    except ValidationError as error:
        if "recursion limit" in error.errors()[0]["msg"]:
            raise Invalid("nesting is limited to {limit} levels", limit=limits.NESTING) from None
        raise invalid_fields(error.errors()) from None


class CaseQuery(Paging):
    search: Text | None = None
    """Part of the name, a tag or the start of the input."""
