"""Releases: what a protected agent serves, whatever has been saved since."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from domain.agents.agents import Agent
from domain.agents.variants import Variant
from domain.base import Model, Note, Number, Record, replace
from domain.errors import Conflict
from domain.verdicts.comparisons import Verdict

ReleaseAction = Literal["protect", "promote", "rollback"]


class Rollback(Model):
    reason: Note = ""


class Promotion(Model):
    version: Number
    """0 means the latest."""
    reason: Note = ""
    """Needed when the verdict against the live release is bad or missing."""


class NewRelease(Record):
    action: ReleaseAction
    variant: Variant
    previous: int | None
    """The release before, not counting those that were rolled back."""
    reason: str = ""
    verdict: Verdict | None = None
    comparison_id: str | None = None
    dropped_cases: list[str] = Field(default_factory=list)
    """Up to 100 cases that the release before passed, and that had left the suite or changed."""


class Release(NewRelease):
    agent_id: str
    number: int
    version: int
    suite_revision: str | None
    author: str
    created_at: datetime


def as_served(released: Variant, agent: Agent) -> Variant:
    """A capability that is off today is off in every release."""
    return replace(released, capabilities=released.capabilities & agent.allowed)


def require_verdict_or_reason(verdict: Verdict | None, reason: str) -> None:
    if reason or verdict in ("improved", "no_change"):
        return
    if verdict is None:
        raise Conflict(
            "reason: this version has not been compared with the live release on today's suite and model. "
            "Compare them, or give a reason.",
            code="reason_required",
        )
    raise Conflict(
        "reason: the verdict against the live release is “{verdict}”. Give a reason to promote all the same.",
        verdict=verdict,
        code="reason_required",
    )


def require_reason_for_dropping(cases: Sequence[str], reason: str) -> None:
    if cases and not reason:
        raise Conflict(
            "reason: cases that the live release passed were removed or changed since, and this version has "
            "not passed them ({count}): {names}. Put them back and compare, or give a reason.",
            count=len(cases),
            names=", ".join(f"“{name}”" for name in cases[:10]) + ", …" * (len(cases) > 10),
            code="reason_required",
        )
