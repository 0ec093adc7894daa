"""What skills, notes, MCP servers and workspaces share: a key, an author and perhaps an org unit."""

from datetime import datetime
from typing import Any

from pydantic import model_validator

from domain.base import Model, Record, Slug


class NewResource(Model):
    org_unit_id: Slug | None = None
    """By default, its author's."""


class Resource(Record):
    org_unit_id: str | None
    author: str
    created_at: datetime


class ResourceEdit(NewResource):
    """Only what is given changes."""

    @model_validator(mode="before")
    @classmethod
    def _drop_read_only(cls, data: Any) -> Any:
        """Lets what a GET returned be PUT back."""
        if not isinstance(data, dict):
            return data
        return {key: data[key] for key in data if key not in ("id", "name", "author", "created_at")}
