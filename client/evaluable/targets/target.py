"""Names the code that answers a job's calls."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evaluable.connection import Json, given
from evaluable.targets import git

Function = Callable[[Json], Any]
"""Takes a chat completions request, and returns the answer's text or a whole completion. It may be async."""

# The service's limits.
NAME_CHARACTERS = 200
REPLY_BYTES = 8 * 2**20

_FUNCTION = re.compile(r"(.*/)?\w+(\.\w+)*:\w+")


@dataclass(frozen=True, eq=False)
class Target:
    code: Function | str = field(repr=False)
    """A function, `[FOLDER/]MODULE:FUNCTION` to run in a process of its own, or a backend's base URL."""
    revision: str | None = None
    """Names the code in the record."""
    timeout: float | None = None
    """Seconds for a call. Default: 300."""
    python: str | None = None
    """The interpreter for `MODULE:FUNCTION`. Default: this one."""
    name: str = ""
    """For the record. By default it is made from `code`, without the parts of a URL that may hold a key."""

    def __post_init__(self) -> None:
        if isinstance(self.code, str):
            check_address(self.code)
        elif not callable(self.code):
            raise TypeError("A target is a function, MODULE:FUNCTION or a base URL.")
        object.__setattr__(self, "name", self.name or _name(self.code))

    def with_git_revision(self) -> "Target":
        """A function object gets none: git cannot see what it closes over, or an edit since its import."""
        if self.revision or not isinstance(self.code, str):
            return self
        return replace(self, revision=git.revision(Path() if is_url(self.code) else Path(self.code).parent))


TargetLike = Target | Function | str


def as_field(target: Target | None) -> Json:
    """For a request's body."""
    if not target:
        return {}
    return {"target": given(name=target.name, revision=target.revision, timeout=target.timeout)}


def is_url(address: str) -> bool:
    with suppress(ValueError):
        url = urlsplit(address)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    return False


def check_address(address: str) -> None:
    if is_url(address):
        return
    if "://" in address or not _FUNCTION.fullmatch(address):
        raise ValueError("give a base URL, or MODULE:FUNCTION.")
    if not (folder := Path(address).parent).is_dir():
        raise ValueError(f"there is no folder {folder}.")


def _name(code: Function | str) -> str:
    if not isinstance(code, str):
        named = code if hasattr(code, "__qualname__") else type(code)
        return f"{named.__module__}:{named.__qualname__}"[-NAME_CHARACTERS:]
    if not is_url(code):
        return code
    url = urlsplit(code)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
