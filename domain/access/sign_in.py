"""Signing in to the pages. Links and sessions are tied to a token, and end with it."""

import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote, urlencode

from pydantic import AfterValidator, Field

from domain.access.users import token_hash
from domain.base import Model, Record
from domain.errors import Invalid

PassKind = Literal["link", "session"]
LIFETIMES: dict[PassKind, timedelta] = {"link": timedelta(hours=1), "session": timedelta(days=30)}
PROVIDER_SESSION = timedelta(hours=12)
ATTEMPT_LIFETIME = timedelta(minutes=15)
# Browsers drop a cookie of more than 4,096 bytes.
_LONGEST_PACKED_PAGE = 3500

# Prevents open redirects: browsers read //host and /\host as another site, ignoring tabs and newlines.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


def own_page_or_home(address: str) -> str:
    return address if _OWN_PAGE.fullmatch(address) else "/"


def _own_page(address: str) -> str:
    if not _OWN_PAGE.fullmatch(address):
        raise Invalid("give the path of one of this service's pages, such as /agents")
    return address


class NewLink(Model):
    page: Annotated[str, Field(max_length=2000), AfterValidator(_own_page)] = "/"
    """Where the link leads."""


class Link(Record):
    path: str
    """To follow the service's address. It signs in once."""
    expires_at: datetime


@dataclass(frozen=True)
class Attempt:
    """A sign-in at the identity provider, which the browser holds until it comes back.

    The protocol's three values are hashes of one secret, so that the holder cannot choose any of them.
    """

    secret: str
    page: str

    @property
    def state(self) -> str:
        return token_hash(f"state {self.secret}")

    @property
    def nonce(self) -> str:
        return token_hash(f"nonce {self.secret}")

    @property
    def verifier(self) -> str:
        return token_hash(f"verifier {self.secret}")

    @property
    def packed(self) -> str:
        page = quote(self.page, safe="")
        return f"{self.secret}.{page if len(page) <= _LONGEST_PACKED_PAGE else ''}"

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        secret, _, page = packed.partition(".")
        return cls(secret, own_page_or_home(unquote(page)))


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def link_path(code: str, page: str) -> str:
    return "/sign-in?" + urlencode({"code": code} | ({} if page == "/" else {"next": page}), safe="/")
