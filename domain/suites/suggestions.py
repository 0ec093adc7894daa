"""A suggestion: a case that a model wrote, and that is no part of the suite until a person accepts it."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import count
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from domain import limits
from domain.base import Model, Record, Slug, clip, replace
from domain.edits import ignoring
from domain.errors import Invalid
from domain.paging import Paging
from domain.suites.cases import Case
from domain.suites.checks import fold
from domain.suites.suites import SuiteSummary, name_from_input

MODEL_WRITTEN, HARD = "model-written", "hard"
MOST_PENDING = 1_000

SuggestionStatus = Literal["pending", "accepted", "dropped"]

_COMPARED_CHARACTERS = 1_000
_SHARED_BY_DUPLICATES = 0.75


class Suggestion(Record):
    id: str
    agent_id: str
    generation_id: str
    status: SuggestionStatus
    case: Case
    revision: int
    """Counts its edits, and is the ETag."""
    decided_by: str | None
    created_at: datetime


class SuggestionEdit(Model):
    case: Case

    _read_only = ignoring(*Suggestion.model_fields.keys() - {"case"})


class SuggestionQuery(Paging):
    status: SuggestionStatus = "pending"
    generation_id: Slug | None = None


class Selection(Model):
    ids: Annotated[list[Slug], Field(max_length=MOST_PENDING)] = Field(default_factory=list)
    generation_id: Slug | None = None
    """All that are pending of this generation."""
    all: bool = False
    """All that are pending."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.ids, self.generation_id, self.all))) != 1:
            raise Invalid("give one of ids, generation_id and all")
        return self


class Decided(Record):
    ids: list[str]
    """Those that this request accepted or dropped."""
    already: dict[str, SuggestionStatus]
    """Those that had been decided before, and stay as they were."""
    suite: SuiteSummary


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", fold(text[:_COMPARED_CHARACTERS])))


def repeats(text: str, others: Iterable[str]) -> bool:
    """Whether one of the others has nearly the same words, in any order, case and punctuation."""
    mine = words_of(text)
    return any(
        len(mine & theirs) >= _SHARED_BY_DUPLICATES * len(mine | theirs) for theirs in map(words_of, others)
    )


def as_accepted(cases: Iterable[Case], names_in_use: Iterable[str]) -> Iterator[Case]:
    """Each gets a free name, so that it replaces no case, and the tag that an edit may have left out."""
    taken = set(names_in_use)
    for case in cases:
        name = stem = case.name or name_from_input(case)
        numbers = count(2)
        while name in taken:
            name = f"{clip(stem, limits.NAME_CHARACTERS - 10)} ({next(numbers)})"
        taken.add(name)
        yield replace(case, name=name, tags=list(dict.fromkeys([MODEL_WRITTEN, *case.tags])))
