"""Knowledge: stored notes, of which the few that best match a run's request are given to it as hints."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import StringConstraints

from domain import base, limits
from domain.runs.resources import NewResource, Resource, ResourceEdit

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
    id: str
    title: str
    text: str


def hints_text(notes: Sequence[Note]) -> str:
    hints = [f"{note.title}: {note.text}" if note.title else note.text for note in notes]
    return "\n- ".join(["Prior knowledge that may be relevant:", *hints]) if hints else ""
