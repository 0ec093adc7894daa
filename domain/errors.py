"""Refusals: what a caller is told when a request cannot be met."""

from collections.abc import Mapping, Sequence
from typing import Any

from domain.messages import Message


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


def invalid_fields(errors: Sequence[Mapping[str, Any]]) -> Invalid:
    """One refusal for pydantic's list of errors, without the offending values."""
    problems = []
    for error in errors[:5]:
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        if error["type"] == "extra_forbidden":
            cause = "this field is unknown, or cannot be set here"
        elif "\\x00" in cause:
            cause = "text cannot hold a NUL character"
        problems.append(f"{field_path(error['loc'])}: {cause}" if error["loc"] else cause)
    refusal = InvalidFields("{problems}.", problems="; ".join(problems))
    refusal.errors = [{key: each.get(key) for key in ("type", "loc", "msg", "ctx")} for each in errors[:5]]
    return refusal
