"""One transcript, from model calls that each repeat the history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic_core import from_json

from domain.traffic.spans import Call, Said, Span


class Line(NamedTuple):
    said: Said
    call: Span | None
    """The model call in which it was first seen. None for the run's input."""
    tool: str | None = None
    status: Literal["ok", "error", "unknown"] | None = None


def transcript(calls: Sequence[Span], spans: Sequence[Span]) -> list[Line]:
    """It opens with a system message, and every tool call is followed by its result."""
    lines = [Line(each, None) for each in calls[0].inputs]
    if not calls[0].system:
        lines.insert(0, Line(Said("system", ""), None))
    merged = [each for each in calls if each.calls > 1]
    for call in calls:
        if any(_stands_for(each, call) for each in merged):
            continue
        if call is not calls[0]:
            lines += [Line(each, call) for each in _news([line.said for line in lines], call.inputs)]
        lines += [Line(each, call) for each in call.outputs]
    return list(_with_results(lines, _Results(spans)))


def _stands_for(merged: Span, late: Span) -> bool:
    """A run's dropped spans come back as one. It has what a call in their midst said, from the next call."""
    is_within = merged.start < late.start and late.end <= merged.end
    return is_within and {*map(_key, late.outputs)} <= {*map(_key, merged.outputs)}


def _key(said: Said) -> tuple[object, ...]:
    """Without arguments, which clients reformat when they send them back."""
    return said.role, said.content.strip(), said.call_id, tuple(call[:2] for call in said.calls)


def _last_answer(messages: Sequence[Said]) -> int:
    return next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), -1)


def _news(known: Sequence[Said], sent: Sequence[Said]) -> Iterator[Said]:
    """What a call adds, also if the application has shortened its history, or tries a call again."""
    ours, theirs = _last_answer(known), _last_answer(sent)
    if min(ours, theirs) >= 0 and _key(known[ours]) == _key(sent[theirs]):
        known, sent = known[ours + 1 :], sent[theirs + 1 :]
    unclaimed = Counter(map(_key, known))
    for said in sent:
        if unclaimed[key := _key(said)]:
            unclaimed[key] -= 1
        elif said.role != "system":
            yield said


def _is_same(made: Call, asked: Call) -> bool:
    """Of two calls to one tool. Some instrumentations give no id, and only the arguments tell."""
    if made.id and asked.id:
        return made.id == asked.id
    with suppress(ValueError):
        return made.arguments in ("", asked.arguments) or from_json(made.arguments) == from_json(
            asked.arguments or "{}"
        )
    return False


class _Results:
    """What the rest of a trace knows of tool calls."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._calls = [each for each in spans if each.kind == "model"]
        self._told: dict[tuple[object, ...], Said] | None = None
        self._unclaimed: dict[str, list[Span]] = defaultdict(list)
        for span in sorted(
            (each for each in spans if each.kind == "tool"), key=lambda each: (each.start, each.id)
        ):
            self._unclaimed[span.inputs[0].calls[0].name].append(span)

    def of_own_span(self, call: Call, asked_at: int) -> Said | None:
        spans = self._unclaimed[call.name]
        for at, span in enumerate(spans):
            if span.start >= asked_at and _is_same(span.inputs[0].calls[0], call):
                return spans.pop(at).outputs[0]
        return None

    def as_told_to_another(self, asking: Said, call: Call) -> Said | None:
        """The result of a handoff is in the history of the agent that took over."""
        if self._told is None:
            self._told = {}
            for span in self._calls:
                turn: tuple[object, ...] = ()
                for said in span.inputs:
                    if said.role == "tool":
                        self._told[turn, said.call_id] = said
                    else:
                        turn = _key(said)
        return self._told.get((_key(asking), call.id))


def _with_results(lines: Sequence[Line], elsewhere: _Results) -> Iterator[Line]:
    at = 0
    while at < len(lines):
        line, told = lines[at], defaultdict[str, list[Said]](list)
        at += 1
        # A result whose call was cut from the history is still something that the model was told.
        yield line._replace(said=Said("user", line.said.content)) if line.said.role == "tool" else line
        while line.said.calls and at < len(lines) and lines[at].said.role == "tool":
            told[lines[at].said.call_id].append(lines[at].said)
            at += 1
        for call in line.said.calls:
            own = elsewhere.of_own_span(call, line.call.start) if line.call else None
            answers = told[call.id] or told[""]
            result = answers.pop(0) if answers else own or elsewhere.as_told_to_another(line.said, call)
            said = Said("tool", result.content if result else "", call_id=call.id)
            if result is None:
                yield Line(said, line.call, call.name, "unknown")
            else:
                yield Line(said, line.call, call.name, "error" if (own or result).failed else "ok")
