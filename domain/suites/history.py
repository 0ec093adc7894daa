"""The revisions that an agent's suite has had, and how two of them differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from domain.agents.diffs import changed_fields
from domain.base import Record, Trimmed
from domain.paging import Listing, Paging
from domain.suites.cases import Case
from domain.suites.suites import MOST_NAMES, SuiteChange, SuiteSummary

CURRENT = "current"

Action = Literal["edit", "replace", "merge", "apply", "restore"]
ChangeKind = Literal["removed", "changed", "added"]


class Revision(Record):
    """One save. `revision` follows the content, so it comes again when the suite returns to that content."""

    agent_id: str
    number: int
    revision: str
    size: int
    skipped_checks: int
    action: Action | None
    """None if it was saved before history was kept."""
    restored_from: int | None
    added: int
    changed: int
    removed: int
    author: str
    created_at: datetime

    @property
    def suite(self) -> SuiteSummary:
        return SuiteSummary(**self.model_dump(), updated_at=self.created_at)


@dataclass(frozen=True)
class Difference:
    """Each side has the names and ids of the cases that the other side lacks, in the suite's order."""

    before: Mapping[str, int]
    after: Mapping[str, int]

    @cached_property
    def names(self) -> dict[ChangeKind, list[str]]:
        """What was lost comes first."""
        return {
            "removed": [name for name in self.before if name not in self.after],
            "changed": [name for name in self.after if name in self.before],
            "added": [name for name in self.after if name not in self.before],
        }

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(names) for kind, names in self.names.items()}

    def leading_to(self, suite: SuiteSummary) -> SuiteChange:
        named = {"removed_names": self.names["removed"][:MOST_NAMES]}
        return SuiteChange.model_validate(suite.model_dump() | self.counts | named)


class FieldChange(Record):
    field: str
    """A dotted path, such as `vars.city`."""
    before: Any
    after: Any


class CaseChange(Record):
    name: str
    change: ChangeKind
    case: Case
    """As it was if it is removed, and else as it became."""
    fields: list[FieldChange]
    """Empty unless it is changed."""


class SuiteDiff(Listing):
    before: Revision | None
    """None for the first revision."""
    after: Revision
    added: int
    changed: int
    removed: int
    cases: list[CaseChange]


class DiffQuery(Paging):
    earlier: Annotated[Trimmed | None, Field(alias="from")] = None
    """Any revision. By default, the one before."""
    change: ChangeKind | None = None


def changes_between(before: Case, after: Case) -> list[FieldChange]:
    found = changed_fields(_fields(before), _fields(after))
    return [FieldChange(field=field, before=old, after=new) for field, old, new in found]


def _fields(case: Case) -> dict[str, Any]:
    """Every field, but without the defaults inside them, which would bury what was written."""
    return case.model_dump(mode="json") | case.model_dump(mode="json", exclude_defaults=True)
