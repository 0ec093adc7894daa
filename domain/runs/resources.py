"""What skills, notes, MCP servers and workspaces share: a key, an author and perhaps an org unit."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Annotated

from pydantic import StringConstraints

from domain import base, limits
from domain.base import Model, Record, Slug, Text
from domain.edits import ignoring


class NewResource(Model):
    org_unit_id: Slug | None = None
    """By default, its author's."""


class Resource(Record):
    org_unit_id: str | None
    author: str
    created_at: datetime


class ResourceEdit(NewResource):
    """Only what is given changes."""

    _read_only = ignoring("id", "name", "author", "created_at")


class NewWorkspace(NewResource):
    name: Slug
    path: Annotated[Text, StringConstraints(min_length=1, max_length=4096)]
    """Absolute, and the same for the API and every worker."""


class Workspace(Resource):
    """A folder that an admin has opened to runs."""

    name: str
    path: str


def overlapping(folder: PurePath, others: Iterable[PurePath]) -> PurePath | None:
    return next((each for each in others if each.is_relative_to(folder) or folder.is_relative_to(each)), None)


HINTS = 3

Title = Annotated[base.Trimmed, StringConstraints(max_length=limits.NAME_CHARACTERS)]
Body = Annotated[base.Note, StringConstraints(min_length=1)]


class NewNote(NewResource):
    title: Title = ""
    text: Body


class NoteEdit(ResourceEdit):
    title: Title = ""
    text: Body = "unchanged"


class Note(Resource):
    """Stored knowledge. The few notes that best match a run's request are given to it as hints."""

    id: str
    title: str
    text: str


def hints_text(notes: Sequence[Note]) -> str:
    hints = [f"{note.title}: {note.text}" if note.title else note.text for note in notes]
    return "\n- ".join(["Prior knowledge that may be relevant:", *hints]) if hints else ""
