"""The rows of the run that an agent's calls in a trace make, and the way back from a run to a span."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from domain.base import clip
from domain.evaluations.prices import Price
from domain.runs.runs import REQUEST_CHARACTERS, RunState
from domain.runs.search import words
from domain.runs.transcripts import Entry
from domain.traffic.attribution import Attributed, lineage
from domain.traffic.prices import cost
from domain.traffic.spans import Call, Said, Span
from domain.traffic.transcripts import Line

Row = dict[str, Any]

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def run_row(
    own: Sequence[Attributed], lines: Sequence[Line], spans: Mapping[str, Span], prices: Mapping[str, Price]
) -> Row:
    """Plain values, as there are thousands a second. The caller adds whose run it is."""
    calls = [each.call for each in own]
    first, last = own[0], calls[-1]
    version = next((each.version for each in own if each.version), None)
    ordered = sorted(spans.values(), key=lambda each: (each.start, each.id))
    around = [
        *lineage(last, spans),
        *(each for each in ordered if not each.parent_id and each.kind != "model"),
    ]
    error = next((each.error for each in around if each.error), None)
    nearest_first = [*lineage(first.call, spans), *ordered]
    costs = [amount for each in calls if (amount := cost(each, prices)) is not None]
    tokens = map(sum, zip(*(each.tokens for each in calls), strict=True))
    turns, final = sum(each.calls for each in calls), lines[-1]
    asked = [each.said.content for each in lines if each.said.role == "user" and not each.call]
    spoken = [each.said for each in lines if each.said.role != "system"]
    return {
        "agent_id": first.agent_id,
        "agent_version": version,
        "status": "failed" if error else "completed",
        "error": error,
        "created_at": _time(first.call.start),
        "finished_at": _time(max(each.end for each in calls)),
        "request": clip(asked[-1], REQUEST_CHARACTERS) if asked else "",
        "answer": final.said.content if final.call and final.said.role == "assistant" else None,
        "turns": turns,
        "usage": dict(zip(_TOKENS, tokens, strict=True), calls=turns, cost=sum(costs) if costs else None),
        "latency_ms": min(sum(each.latency for each in calls) // 1000, 2**31 - 1),
        "user_id": next((each.user_id for each in nearest_first if each.user_id), None),
        "session_id": next((each.session_id for each in nearest_first if each.session_id), None)
        or next((each.conversation_id for each in nearest_first if each.conversation_id), None),
        "words": words(
            [*(each.content for each in spoken), *(call.arguments for each in spoken for call in each.calls)]
        ),
        # The text that ran is the transcript's first entry, and the version has the rest.
        "variant": {
            "agent_id": first.agent_id,
            "version": version,
            "model": last.model or None,
            "source": "override",
            "prompt": "",
            "variables": list(first.vars),
            "capabilities": {},
        },
    }


def entry_rows(run_id: str, began: int, lines: Sequence[Line]) -> list[Row]:
    """The input has the run's own time and each step a later one, which is how they are told apart."""
    return [
        {
            "run_id": run_id,
            "position": position,
            "role": "notice" if said.role == "system" and position else said.role,
            "content": said.content,
            "tool_calls": [each._asdict() | {"arguments": each.arguments or "{}"} for each in said.calls],
            "tool_call_id": said.call_id if tool is not None else None,
            "tool": tool,
            "status": status,
            "created_at": _time(max(call.end, began + 1) if call else began),
        }
        for position, (said, call, tool, status) in enumerate(lines)
    ]


def as_span(run: RunState, entries: Sequence[Entry]) -> Span:
    """Stands for the spans that made a run, when another comes after they were dropped."""

    def said(some: Sequence[Entry]) -> list[Said]:
        return [
            Said(
                "system" if each.role == "notice" else each.role,
                each.content,
                tuple(Call(call.id, call.name, call.arguments) for call in each.tool_calls),
                each.tool_call_id or "",
                each.status == "error",
            )
            for each in some
            if each.status != "unknown" and (each.content or each.role != "system")
        ]

    return Span(
        id=run.id,
        parent_id="",
        kind="model",
        start=(run.created_at - _EPOCH) // _MICROSECOND,
        end=((run.finished_at or run.created_at) - _EPOCH) // _MICROSECOND,
        inputs=said(run.opening(entries)),
        outputs=said(run.steps(entries)),
        error=run.error,
        agent_id=run.agent_id,
        agent_version=str(run.agent_version or ""),
        user_id=run.user_id or "",
        session_id=run.session_id or "",
        model=run.variant.model or "",
        tokens=[getattr(run.usage, name) for name in _TOKENS],
        cost=run.usage.cost,
        calls=run.turns,
        latency=(run.latency_ms or 0) * 1000,
    )


def _time(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)
