"""Signing in to the pages. Links and sessions are tied to a token, and end when it is revoked."""

import re
import secrets
from datetime import datetime, timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import AfterValidator, Field

from domain.base import Model, Record
from domain.errors import Invalid

PassKind = Literal["link", "session"]
LIFETIMES: dict[PassKind, timedelta] = {"link": timedelta(hours=1), "session": timedelta(days=30)}

# Prevents open redirects: browsers read //host and /\host as another site, ignoring tabs and newlines.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


def is_own_page(address: str) -> bool:
    return bool(_OWN_PAGE.fullmatch(address))


def _own_page(address: str) -> str:
    if not is_own_page(address):
        raise Invalid("give the path of one of this service's pages, such as /agents")
    return address


class NewLink(Model):
    page: Annotated[str, Field(max_length=2000), AfterValidator(_own_page)] = "/"
    """Where the link leads."""


class Link(Record):
    path: str
    """To follow the service's address. It signs in once."""
    expires_at: datetime


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def link_path(code: str, page: str) -> str:
    return "/sign-in?" + urlencode({"code": code} | ({} if page == "/" else {"next": page}), safe="/")
