"""What a failed call means, and when to stop retrying it. Temporal does the waiting."""

import random
import time
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

import openai
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from activities.llm.gate import Gate
from domain.base import Record, clip, storable
from domain.errors import Refusal
from domain.evaluations.providers import Reply
from domain.jobs import WaitingOn
from domain.messages import Message

_ATTEMPTS = 8
_LONGEST_BACKOFF = 10
_LONGEST_RETRY_AFTER = 3600
# With this many different calls failing and none getting through, the provider is at fault, not the calls.
_CALLS_IN_AN_OUTAGE = 8
# Finish reasons of a reply that has status 200, though the server failed while writing it.
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")


class CallFailed(Refusal):
    """This call will not succeed. Others may."""

    code = "call_failed"


class RequestRefused(CallFailed):
    """The provider did not accept the request as it was."""

    code = "request_refused"


class ProviderRefused(CallFailed):
    """No call will succeed until someone acts: a bad key, an unknown model, an empty quota or budget."""

    code = "provider_refused"


class ProviderGone(CallFailed):
    """Nothing has got through for as long as the provider's `patience`."""

    code = "provider_gone"


class RetryLater(ApplicationError):
    """Its message goes into Temporal's history, so it quotes nothing from the provider."""

    def __init__(self, waiting_on: WaitingOn, delay: timedelta) -> None:
        super().__init__(
            waiting_on, type="RetryLater", next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN
        )
        self.waiting_on, self.delay = waiting_on, delay


@dataclass
class Transient(Exception):
    kind: Literal["rate_limited", "down", "overloaded", "fault"]
    reason: Message
    retry_after: float | None = None


class _Tries(Record):
    """Carried from one attempt of an activity to the next, in its heartbeat."""

    since: float
    failures: int = 0
    faults: int = 0


def classify(error: openai.APIStatusError, key: str) -> Exception:
    body = error.body if isinstance(error.body, dict) else {"message": error.body}
    said = str(body.get("message") or body.get("detail") or "")
    status = error.status_code
    hidden = said.replace(key, "…") if key else said
    quoted = clip(storable(hidden).rstrip(": "), 470) or error.response.reason_phrase
    reason = Message("The provider answered {status}: {said}", "provider_error", status=status, said=quoted)
    retry_after = _retry_after(error)
    # OpenRouter's moderation refuses a single request with the status that otherwise refuses a key.
    if isinstance(details := body.get("metadata"), dict) and "flagged_input" in details:
        return CallFailed("{cause}", cause=reason)
    if status == 404 and "model" not in f"{said} {error.code}".lower():
        return ProviderRefused(
            "The provider answered {status}: {said}. Check its base URL, which usually ends in /v1.",
            status=status,
            said=quoted.rstrip("."),
        )
    if status in (401, 402, 403, 404) or "insufficient_quota" in (error.type, error.code):
        return ProviderRefused("{cause}", cause=reason)
    if status in (429, 529):
        return Transient("rate_limited", reason, retry_after)
    if status in (502, 503):
        return Transient("down", reason, retry_after)
    if status in (408, 504):
        return Transient("overloaded", reason, retry_after)
    if status >= 500 or status == 409:
        return Transient("fault", reason, retry_after)
    if error.code == "model_not_found" or error.param in ("model", "temperature"):
        return ProviderRefused("{cause}", cause=reason)
    return RequestRefused("{cause}", cause=reason)


def require_finished(reply: Reply) -> None:
    """What a provider broke off says nothing about the agent, yet could pass a check."""
    if reply.finish_reason in _BROKEN_OFF:
        raise Transient(
            "fault",
            Message("The provider broke off its reply: {how}.", "broken_off", how=reply.finish_reason),
        )
    if reply.finish_reason == "content_filter":
        raise CallFailed("The provider's content filter stopped the reply.")


def retry_or_give_up(fault: Transient, gate: Gate, patience: float, began: float) -> Exception:
    """Only a call's own faults count as attempts. Rate limits and outages count against `patience`."""
    info = activity.info()
    earlier = (
        _Tries.model_validate(info.heartbeat_details[0]) if info.heartbeat_details else _Tries(since=began)
    )
    gate.failing.add((info.workflow_run_id, info.activity_id))
    own = fault.kind in ("fault", "overloaded") and len(gate.failing) < _CALLS_IN_AN_OUTAGE
    tries = _Tries(since=earlier.since, failures=earlier.failures + 1, faults=earlier.faults + own)
    if tries.faults >= _ATTEMPTS:
        return CallFailed("{cause}", cause=fault.reason)
    if earlier.failures and time.time() - max(tries.since, gate.answered_at) > patience:
        return ProviderGone(
            "No call got through for {seconds} s. {cause}", seconds=f"{patience:g}", cause=fault.reason
        )
    activity.heartbeat(tries)
    backoff = min(_LONGEST_BACKOFF, 0.1 * 2 ** min(earlier.failures, 10)) * random.uniform(0.75, 1)
    waiting_on: WaitingOn = "rate limited" if fault.kind == "rate_limited" else "provider down"
    return RetryLater(waiting_on, timedelta(seconds=fault.retry_after or backoff))


def _retry_after(error: openai.APIStatusError) -> float | None:
    headers = error.response.headers
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif (value := headers.get("retry-after", "")).endswith("GMT"):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    except ValueError:
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else None
