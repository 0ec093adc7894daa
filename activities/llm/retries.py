"""When to try a call again, and when to give up. Temporal does the waiting."""

import random
import time
from datetime import timedelta

from temporalio import activity

from activities.llm.faults import CallFailed, ProviderGone, RetryLater, Transient
from activities.llm.gate import Gate
from activities.llm.lobby import Ticket
from domain.base import Record, replace
from domain.jobs import WaitingOn

_ATTEMPTS = 8
_LONGEST_BACKOFF = 10
# With this many different calls failing and none getting through, the provider is at fault, not the calls.
_CALLS_IN_AN_OUTAGE = 8
# Each stalled call lets another start. Past this many, that would only add to an outage's load.
_STALL_SECONDS, _MOST_STALLED = 2.5, 200
# A call that is turned away while others get through is given this many times the provider's patience.
_PATIENCES = 30


class Tries(Record):
    """Carried from one attempt of an activity to the next, in its heartbeat."""

    since: float
    """When calls began to fail, or this one began if that was later."""
    call: str = ""
    """Which of the activity's calls they were of. A conversation's next turn starts afresh."""
    failures: int = 0
    faults: int = 0
    failed_at: float | None = None
    is_singled_out: bool = False
    """It failed both before and after another call's answer, so no outage explains it."""
    has_stalled: bool = False


def retry_or_give_up(fault: Transient, gate: Gate, patience: float, ticket: Ticket) -> Exception:
    """Only a call's own faults count as attempts. Rate limits and outages count against `patience`."""
    info, now = activity.info(), time.time()
    call = f"{ticket.request.account.purpose} {len(ticket.request.messages)}"
    earlier = Tries.model_validate(info.heartbeat_details[0]) if info.heartbeat_details else None
    if earlier is None or earlier.call != call:
        earlier = Tries(since=max(ticket.began, next(iter(gate.failing.values()), now)), call=call)
    is_limit = fault.kind == "rate_limited"
    tries = _counting(fault, earlier, gate, call=(info.workflow_run_id, info.activity_id))
    stalls = not (is_limit or earlier.has_stalled) and now - min(tries.since, ticket.began) > _STALL_SECONDS
    stalls = stalls and len(gate.failing) <= _MOST_STALLED
    # Calls in flight may take longer than `patience`, and be the very reason for a refusal.
    is_silent = now - max(tries.since, gate.answered_at) > patience and not (is_limit and gate.in_flight)
    if is_silent:
        seconds = f"{patience:g}"
        return ProviderGone(
            "No call got through for {seconds} s. {cause}", seconds=seconds, cause=fault.reason
        )
    if tries.faults >= _ATTEMPTS or (
        earlier.failures and now - tries.since > _PATIENCES * max(patience, 120)
    ):
        return CallFailed("{cause}", cause=fault.reason)
    activity.heartbeat(replace(tries, failed_at=now, has_stalled=earlier.has_stalled or stalls))
    steps = (tries.faults if tries.is_singled_out else tries.failures) - 1
    backoff = min(_LONGEST_BACKOFF, 0.1 * 2 ** min(steps, 10)) * random.uniform(0.75, 1)
    waiting_on: WaitingOn = "rate limited" if is_limit else "provider down"
    return RetryLater(
        waiting_on,
        timedelta(seconds=min(fault.retry_after or backoff, patience)),
        has_stalled=stalls,
    )


def _counting(fault: Transient, earlier: Tries, gate: Gate, call: object) -> Tries:
    may_be_own = fault.kind in ("fault", "overloaded")
    others_got_through = earlier.failed_at is not None and gate.answered_at > earlier.failed_at
    is_singled_out = may_be_own and (earlier.is_singled_out or others_got_through)
    if not is_singled_out:
        gate.failing.setdefault(call, time.time())
    is_own = is_singled_out or (may_be_own and len(gate.failing) < _CALLS_IN_AN_OUTAGE)
    return replace(
        earlier, failures=earlier.failures + 1, faults=earlier.faults + is_own, is_singled_out=is_singled_out
    )
