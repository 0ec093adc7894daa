"""The limits and ids of traffic, feedback, and the count of traces that made no run."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from domain import limits
from domain.base import Model, Note, Record, Slug, digest
from domain.errors import Invalid, Refusal
from domain.messages import phrase

TRACES_PATH = "/v1/traces"

REQUEST_BYTES = 32 * limits.MIB
REQUEST_SPANS = 20_000
TRACE_SPANS = 2_000
TRACE_BYTES = limits.CONVERSATION_BYTES
TRACE_ENTRIES = 5_000

SPANS_KEPT = timedelta(minutes=15)
"""After the last span of their trace."""
EARLY_FEEDBACK_KEPT = timedelta(days=7)
REPORTED = timedelta(days=30)

TraceId = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{32}$", to_lower=True)]
Reason = Literal["no_model_call", "no_system_message", "unknown_agent", "unknown_prompt", "ambiguous_prompt"]
ADVICE: dict[Reason, str] = {
    "no_model_call": phrase("No span is a model call, in the GenAI conventions or in OpenInference's."),
    "no_system_message": phrase(
        "The model calls hold no system message. Have the instrumentation record content."
    ),
    "unknown_agent": phrase("gen_ai.agent.id names no agent that the token sees."),
    "unknown_prompt": phrase("The system message is no version's prompt, of the agents that the token sees."),
    "ambiguous_prompt": phrase("Several agents have this prompt. Set gen_ai.agent.id."),
}


class Malformed(Refusal):
    status, code = 400, "malformed"


class UnsupportedType(Refusal):
    status, code = 415, "unsupported_media_type"


def trace_key(org_unit_id: str | None, trace_id: str) -> str:
    """Senders choose trace ids, so each org unit has its own."""
    return digest(org_unit_id, trace_id)


def run_id(key: str, agent_id: str) -> str:
    """Known before the run is, so that spans and feedback find it in whatever order they come."""
    return digest(key, agent_id)[:24]


class NewFeedback(Model):
    trace_id: TraceId | None = None
    run_id: Slug | None = None
    good: bool
    comment: Note | None = None
    """Without one, the stored comment stays unless the rating changes. An empty one clears it."""

    @model_validator(mode="after")
    def _names_one_run(self) -> Self:
        if (self.trace_id is None) == (self.run_id is None):
            raise Invalid("give either trace_id or run_id")
        return self


class Feedback(Record):
    run_id: str | None
    """None while its trace has not arrived."""
    trace_id: str | None
    good: bool
    comment: str | None


class Rated(Record):
    """A run that has just been given feedback."""

    id: str
    agent_id: str
    agent_version: int | None
    org_unit_id: str | None
    trace_id: str | None
    good: bool
    comment: str | None
    is_news: bool
    """False if it had this rating already, or is a trial."""


class Unmatched(Record):
    reason: Reason
    traces: int
    last_trace_id: str
    last_at: datetime
    advice: str = ""


class TrafficReport(Record):
    unmatched: list[Unmatched]
    """The traces of the last 30 days that made no run."""
