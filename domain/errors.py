"""Refusals: what a caller is told when a request cannot be met."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from domain.messages import Message

# How pydantic names a member of a union in an error's location.
_MEMBER = re.compile(r"str|int|float|bool|constrained-\w+|[a-z-]*\[.*\]")
_CAUSES = {
    "extra_forbidden": "this field is unknown, or cannot be set here",
    **dict.fromkeys(["model_type", "dict_type", "model_attributes_type"], "give an object with named fields"),
}


class Refusal(Exception):
    """A sentence that names the cause. Template and values stay apart so that pages can translate it."""

    status = 500
    code = "internal"

    def __init__(self, template: str, /, *, code: str | None = None, **values: object) -> None:
        super().__init__(template)
        self.template = template
        self.values = values
        self.code = code or self.code

    def __str__(self) -> str:
        return self.template.format(**self.values)

    @property
    def message(self) -> Message:
        values = {
            key: each.message if isinstance(each, Refusal) else each for key, each in self.values.items()
        }
        return Message(self.template, self.code, **values)


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status, code = 409, "conflict"


class PreconditionFailed(Refusal):
    status, code = 412, "precondition_failed"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class Invalid(Refusal, ValueError):
    """Also a ValueError, so that a pydantic validator can raise it."""

    status, code = 422, "invalid"


class InvalidFields(Invalid):
    errors: Sequence[Mapping[str, Any]] = ()
    """As pydantic gave them, so that pages can word and place each one."""


class ModelFailed(Refusal):
    status, code = 502, "model_failed"


class Unavailable(Refusal):
    status, code = 503, "unavailable"


class DatabaseUnavailable(Unavailable):
    code = "database_unavailable"


class TemporalRefused(Refusal):
    """Unlike an outage, waiting does not help."""

    status, code = 502, "temporal_refused"


def field_path(location: Sequence[int | str]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _as_written(errors: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """With places as the user wrote them. Of a union's members, only the one that fitted best speaks."""
    located: list[Mapping[str, Any]] = []
    others: list[Mapping[str, Any]] = []
    for error in errors:
        *path, last = error["loc"] or [""]
        is_member = error["type"] != "extra_forbidden" and _MEMBER.fullmatch(str(last))
        place = tuple(part for part in path if not _MEMBER.fullmatch(str(part)))
        place += () if is_member or not error["loc"] else (last,)
        is_other_type = is_member and error["type"].endswith("_type")
        (others if is_other_type else located).append({**error, "loc": place})
    for error in others:
        if not any(each["loc"][: len(error["loc"])] == error["loc"] for each in located):
            located.append(error)
    return located


def invalid_fields(errors: Sequence[Mapping[str, Any]]) -> Invalid:
    """One refusal for pydantic's list of errors, without the offending values."""
    problems, errors = [], _as_written(errors[:50])[:5]
    for error in errors:
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        if error["type"] in _CAUSES:
            cause = _CAUSES[error["type"]]
        elif "\\x00" in cause:
            cause = "text cannot hold a NUL character"
        problems.append(f"{field_path(error['loc'])}: {cause}" if error["loc"] else cause)
    refusal = InvalidFields("{problems}.", problems="; ".join(problems))
    refusal.errors = [{key: each.get(key) for key in ("type", "loc", "msg", "ctx")} for each in errors]
    return refusal
