"""Releases: what a protected agent serves, whatever has been saved since."""

from datetime import datetime
from typing import Literal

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
    """The release that a rollback from this one returns to."""
    reason: str = ""
    verdict: Verdict | None = None
    comparison_id: str | None = None


class Release(NewRelease):
    agent_id: str
    number: int
    version: int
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
