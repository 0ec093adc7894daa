"""Workspaces: folders that an admin has opened to runs."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated

from pydantic import StringConstraints

from domain.base import Slug, Text
from domain.runs.resources import NewResource, Resource


class NewWorkspace(NewResource):
    name: Slug
    path: Annotated[Text, StringConstraints(min_length=1, max_length=4096)]
    """Absolute, and the same for the API and every worker."""


class Workspace(Resource):
    name: str
    path: str


def overlapping(folder: PurePath, others: Iterable[PurePath]) -> PurePath | None:
    return next((each for each in others if each.is_relative_to(folder) or folder.is_relative_to(each)), None)
