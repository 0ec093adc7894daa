"""A webhook: an address that is sent some of the journal's events."""

import base64
from datetime import datetime
from secrets import token_bytes
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from domain.access.actors import Actor
from domain.access.events import ADMINS_ONLY, EVENT_TYPES
from domain.base import Model, Name, Record, Slug
from domain.edits import ignoring
from domain.errors import Invalid
from domain.webhooks.deliveries import DeliveryStatus

MOST_WEBHOOKS = 100
MOST_OLD_SECRETS = 5
VERDICTS = "agent.verdict.*"

Format = Literal["standard", "slack"]


def matches(pattern: str, type_: str) -> bool:
    """A pattern is a type, a family such as `agent.verdict.*`, or `*`."""
    is_family = pattern == "*" or pattern.endswith(".*")
    return type_.startswith(pattern[:-1]) if is_family else type_ == pattern


def _known(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not any(matches(pattern, type_) for type_ in EVENT_TYPES):
            raise Invalid(
                "no event has the type “{type}”. Give a type, a family such as {example}, or *",
                type=pattern,
                example=VERDICTS,
            )
    return list(dict.fromkeys(patterns))


Types = Annotated[list[Name], Field(min_length=1, max_length=100), AfterValidator(_known)]


class NewWebhook(Model):
    url: HttpUrl
    """Only its scheme, host and port are ever shown again."""
    types: Types
    """Types of event, families such as `agent.verdict.*`, or `*`."""
    org_unit_id: Slug | None = None
    """It gets what a reader of this unit sees. Without one, it gets what an admin sees."""
    format: Format = "standard"
    name: Name | None = None
    """To tell it from others on the same host."""

    @model_validator(mode="after")
    def _can_get_its_types(self) -> Self:
        for pattern in self.types:
            if self.org_unit_id and pattern.startswith(ADMINS_ONLY):
                raise Invalid("only admins see “{type}”, so a unit's webhook cannot get it", type=pattern)
        return self

    @property
    def origin(self) -> str:
        is_usual = self.url.port == {"http": 80, "https": 443}[self.url.scheme]
        return f"{self.url.scheme}://{self.url.host}" + ("" if is_usual else f":{self.url.port}")


class WebhookEdit(Model):
    """Only what is given changes."""

    url: HttpUrl | None = None
    types: Types | None = None
    org_unit_id: Slug | None = None
    format: Format | None = None
    name: Name | None = None

    _read_only = ignoring(
        "id", "origin", "author", "created_at", "waiting", "last_status", "old_secrets_until"
    )


class Rotation(Model):
    hours: Annotated[int, Field(ge=0, le=720)] = 24
    """For how long deliveries are also signed with the secrets so far."""


class Webhook(Record):
    id: str
    name: str | None
    origin: str
    """The scheme, host and port of its URL. The rest may be a secret."""
    types: list[str]
    org_unit_id: str | None
    format: Format
    author: str
    created_at: datetime
    waiting: int
    """Deliveries that have neither arrived nor been given up."""
    last_status: DeliveryStatus | None
    """Of its newest delivery."""
    old_secrets_until: datetime | None
    """Set while deliveries are also signed with earlier secrets."""


class WebhookWithSecret(Webhook):
    secret: str
    """Shown this once."""


class Subscription(Record):
    """What sending needs of a webhook. It is never shown."""

    id: str
    url: str = Field(repr=False)
    secrets: list[str] = Field(repr=False)
    """Those that sign a delivery now, the newest first."""
    types: list[str]
    format: Format
    org_unit_id: str | None
    lineage: tuple[str, ...]
    position: int
    """The last event of the journal that it has been offered."""
    restored: bool
    """It came from a backup, so the original may have sent since what it has left."""

    @property
    def reader(self) -> Actor:
        """Whose view of the journal it gets."""
        return Actor(
            subject="(webhook)",
            kind="service",
            role="reader" if self.org_unit_id else "admin",
            org_unit_id=self.org_unit_id,
            lineage=self.lineage,
        )

    def wants(self, type_: str) -> bool:
        return any(matches(pattern, type_) for pattern in self.types)


def new_secret() -> str:
    return f"whsec_{base64.b64encode(token_bytes(32)).decode()}"
