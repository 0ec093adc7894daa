"""Lists come in pages, newest first, each continuing from the cursor of the one before."""

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from pydantic import Field, StringConstraints

from domain.base import Model, Record

Item = TypeVar("Item")
Cursor = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")]


class Paging(Model):
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor | None = None


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next_cursor: str | None


class Listing(Record):
    next_cursor: str | None
