"""Users, the secrets of their tokens, and the org tree."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from pydantic import StringConstraints

from domain.access.actors import Kind, Role
from domain.base import Model, Name, Record, Slug
from domain.edits import ignoring
from domain.errors import Conflict

Subject = Annotated[str, StringConstraints(pattern=r"^\w[\w.@+|:-]{0,199}$")]
TOKEN_PATTERN = r"evl_[A-Za-z0-9_-]{16,}"


class NewUser(Model):
    subject: Subject
    kind: Kind
    role: Role
    org_unit_id: Slug | None = None


class User(NewUser, Record):
    active: bool
    issuer: str | None
    """The identity provider that they sign in with. It sets their role and org unit."""
    created_at: datetime

    def differing(self, values: Mapping[str, object]) -> dict[str, object]:
        return {field: value for field, value in values.items() if getattr(self, field) != value}

    def require_active(self) -> None:
        if not self.active:
            raise Conflict("The user “{subject}” is deactivated.", subject=self.subject, code="deactivated")


class UserEdit(Model):
    """Only what is given changes."""

    role: Role = "reader"
    org_unit_id: Slug | None = None
    active: bool = True
    """Deactivating revokes all their tokens."""

    _read_only = ignoring("subject", "kind", "issuer", "created_at")


class NewOrgUnit(Model):
    name: Name
    parent_id: Slug | None = None


class OrgUnit(NewOrgUnit, Record):
    id: str
    lineage: list[str]
    """The unit and its ancestors, from the root down."""
    created_at: datetime


def new_token() -> str:
    return f"evl_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> str:
    # A token is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
