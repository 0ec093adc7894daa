"""Conversations and calls for people to read, at a bounded length, and for graders."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from domain.base import clip
from domain.evaluations.conversations import Step
from domain.runs.transcripts import NewEntry, arguments_of
from domain.suites.calls import differences
from domain.suites.checks import CheckResult

LineKind = Literal["user", "agent", "call", "result", "error", "no mock", "left out"]
_CALL_CHARACTERS = 200
_ARGUMENTS_SHOWN = 20


class Line(NamedTuple):
    kind: LineKind
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class Argument(NamedTuple):
    """Values are JSON, so that "17" and 17 look different. They are empty where a side lacks the argument."""

    name: str
    expected: str
    actual: str
    differs: bool


def excerpt(steps: Sequence[Step], most: int, characters: int) -> list[Line]:
    """A long conversation loses its middle, and more of its start than of its end, where it went wrong."""
    lines = [line for step in steps for line in _lines(step)]
    if (extra := len(lines) - most) > 0:
        start = most // 4
        lines[start : start + extra + 1] = [Line("left out", str(extra + 1))]
    return [Line(kind, clip(text, characters)) for kind, text in lines]


def _lines(step: Step) -> Iterator[Line]:
    if step.is_unmocked:
        yield Line("no mock", str(step.tool))
    elif step.role == "tool":
        yield Line("result" if step.status == "ok" else "error", step.content)
    elif step.content.strip():
        yield Line("user" if step.role == "user" else "agent", step.content)
    yield from (Line("call", f"{call.name} {call.arguments}") for call in step.tool_calls)


def as_data(entry: NewEntry) -> dict[str, object]:
    """A step as a judge or a python check gets it."""
    calls = [{"tool": call.name, "arguments": arguments_of(call)} for call in entry.tool_calls]
    text = "content" if entry.role != "tool" else "result" if entry.status == "ok" else "error"
    fields = {"role": entry.role, "tool": entry.tool, text: entry.content, "calls": calls}
    return {name: value for name, value in fields.items() if value or name == text != "content"}


def call_faults(check: CheckResult) -> list[str]:
    """Why a check under `calls` failed."""
    if check.type != "expect":
        return [f"{'forbidden' if check.type == 'never' else 'extra'} call of {check.value}: {check.reason}"]
    nearest = [f"nearest call {_call(**check.actual)}"] if check.actual else []
    return [f"expected {_call(**check.value)}: {check.reason}", *nearest]


def side_by_side(check: CheckResult) -> list[Argument]:
    """The arguments of an expected call and of the nearest real one. Those that differ come first."""
    expected, actual = check.value["arguments"], check.actual["arguments"] if check.actual else {}
    if not isinstance(actual, dict):
        actual = {"": actual}
    rows = [
        Argument(
            clip(name, _CALL_CHARACTERS),
            _json(expected[name]) if name in expected else "",
            _json(actual[name]) if name in actual else "",
            bool(check.actual) and name in expected and any(differences({name: expected[name]}, actual)),
        )
        for name in expected | actual
    ]
    return sorted(rows, key=lambda row: not row.differs)[:_ARGUMENTS_SHOWN]


def _call(tool: str, arguments: object) -> str:
    return f"{tool} {_json(arguments)}" if arguments else tool


def _json(value: object) -> str:
    return clip(json.dumps(value, ensure_ascii=False), _CALL_CHARACTERS)
