"""Tokens, and how long a new one may last."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field

from domain.access.actors import Actor
from domain.access.users import NewUser, User
from domain.base import Model, Name, Record
from domain.errors import Invalid, Unauthorized

MOST_TOKENS = 100
USE_PRECISION = timedelta(minutes=1)
"""A last use is written at most this often, so that busy routes only read."""
PROVIDER_USERS_DAYS = 30
"""A provider does not tell us when it removes a person, so their access must run out by itself."""

Days = Annotated[int, Field(ge=1, le=3650)]


class NewToken(Model):
    name: Name | None = None
    expires_in_days: Days | None = None
    """By default it lasts as long as it may."""


class NewUserWithToken(NewUser):
    expires_in_days: Days | None = None
    """Of their first token."""


class Token(Record):
    id: str
    name: str | None
    created_at: datetime
    last_used_at: datetime | None
    expires_at: datetime | None
    expired: bool
    current: bool
    """This request was made with it."""


class UserWithToken(User):
    token: str
    """Shown this once: only its hash is stored."""
    token_id: str
    expires_at: datetime | None


class Authenticated(Actor):
    """An actor, with the token behind their request or their session."""

    token_id: str
    expires_at: datetime | None
    from_provider: bool
    """The token stands for a sign-in at the identity provider. Nobody has its secret."""
    is_use_recorded: bool

    @property
    def horizon(self) -> datetime | None:
        """No token that this one makes outlives it, or an expiry would bind nobody."""
        return None if self.from_provider else self.expires_at

    def must_give_days(self, subject: str) -> bool:
        """Otherwise a backend would stop on the day that the token of whoever set it up runs out."""
        return self.horizon is not None and subject != self.subject

    def require_unexpired(self) -> None:
        if self.expires_at and self.expires_at <= datetime.now(UTC):
            raise expired(self.expires_at)


def expired(at: datetime) -> Unauthorized:
    return Unauthorized("This token expired at {time}.", time=_in_utc(at))


def latest_expiry(user: User, horizon: datetime | None, now: datetime) -> datetime | None:
    limits = horizon, now + timedelta(days=PROVIDER_USERS_DAYS) if user.issuer else None
    return min(filter(None, limits), default=None)


def expiry(new: NewToken, user: User, maker: Authenticated, now: datetime) -> datetime | None:
    latest = latest_expiry(user, maker.horizon, now)
    if new.expires_in_days is None:
        if latest and maker.must_give_days(user.subject):
            raise Invalid(
                "expires_in_days: give it, as the new token must end by {time}. For a lasting one, use "
                "single sign-on in a browser, or a token that never expires.",
                time=_in_utc(latest),
            )
        return latest
    asked = now + timedelta(days=new.expires_in_days)
    if latest is None or asked <= latest:
        return asked
    if latest == maker.horizon:
        raise Invalid(
            "expires_in_days: a new token cannot outlive yours, which expires at {time}.",
            time=_in_utc(latest),
        )
    raise Invalid(
        "expires_in_days: the most is {days} for a user of the identity provider.", days=PROVIDER_USERS_DAYS
    )


def _in_utc(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
