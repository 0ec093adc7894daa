"""An erasure: a person's data is found and removed. Its receipt, and its workflow's payloads."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import Literal, Self

from pydantic import Field, model_validator

from domain.access.events import CHANGE_KEYS, EVENT_TYPES
from domain.base import Model, Name, Record, Slug
from domain.errors import Invalid
from domain.forgetting.sought import ERASED, SHORTEST, Kind, Sought
from domain.jobs import FEW_QUERIES, Activity, Job
from domain.suites.cases import Case

ERASE_DATA = "EraseData"

MOST_UNFORCED = 1_000
"""Rows that may hold a text. More suggest that it is not one person's."""
HISTORIES = "workflow_histories"
FINDINGS_KEPT = timedelta(hours=1)
PLACES_A_TABLE, LONGER_SHOWN = 20, 50


class NewErasure(Model):
    user_id: Name | None = None
    """The application's own id of the person, as runs have it."""
    text: Name | None = None
    """In place of `user_id`: an address, a name or a number."""
    dry_run: bool = False
    """Only show what would go."""
    force: bool = False
    """Erase a text even if more than 1,000 rows hold it."""

    @model_validator(mode="after")
    def _names_one_person(self) -> Self:
        if (self.user_id is None) == (self.text is None):
            raise Invalid("give either user_id or text")
        if self.text and sum(map(str.isalnum, self.text)) < SHORTEST:
            raise Invalid("a text to erase needs at least {count} letters or digits", count=SHORTEST)
        if self.text and self.sought.is_whole_in(_own_words()):
            raise Invalid("this text is a word of the service's own records, so it cannot be erased")
        return self

    @property
    def sought(self) -> Sought:
        return Sought("text", self.text) if self.text else Sought("user_id", self.user_id or "")


class Erasure(Job):
    """It never has the text or the id."""

    model_config = Job.model_config

    status: Literal["running", "completed", "incomplete", "failed", "cancelled"] = "running"
    kind: Kind
    dry_run: bool
    force: bool
    found: dict[str, int] | None = None
    """How many rows of each table held it at the start, and how many `workflow_histories`."""
    remaining: dict[str, int] = Field(default_factory=dict)
    """The same, of what could not be erased."""
    longer: int = 0
    """How many rows have the text inside a longer word or number, where it is left alone."""


class Place(Record):
    table: str
    id: str
    """Of the row. A case has its name here."""
    agent_id: str | None
    excerpt: str


class Findings(Record):
    """What a dry run shows. It is kept out of `Erasure`, which is also the workflow's result."""

    places: list[Place]
    """Up to 20 of each table, cases first."""
    longer: dict[str, int]
    """The 50 most frequent of the longer words and numbers, each with its count of rows."""


class Receipt(Erasure):
    findings: Findings | None = None
    """Of a dry run, for an hour or until the next erasure ends."""


class EraseDataInput(Record):
    erasure_id: Slug


def erased_case(case_id: int) -> Case:
    """Stands in old revisions and evaluations, which list the case by its id."""
    return Case(name=f"erased-{case_id:x}", input=ERASED, must_contain=[ERASED])


@cache
def _own_words() -> str:
    """The keys and fixed values of stored JSON, which would be unreadable without them."""

    def of(model: type[Model]) -> Iterator[str]:
        for name, field in model.model_fields.items():
            yield f"{name}|{field.annotation!r}"
        for each in model.__subclasses__():
            yield from of(each)

    return "|".join({ERASED, *EVENT_TYPES, *CHANGE_KEYS, *of(Model)})


ERASE = Activity[str, Erasure]("erase", timedelta(hours=12))
FAIL_ERASURE = Activity[str, Erasure]("fail_erasure", FEW_QUERIES)
CANCEL_ERASURE = Activity[str, str]("cancel_erasure", FEW_QUERIES)
