"""What is kept of a span, whichever conventions it came in."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic_core import from_json, to_json

Kind = Literal["model", "tool", "agent", "other"]


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Said(NamedTuple):
    role: str
    content: str
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    """Of the call that a tool message answers."""
    failed: bool = False


class Span(NamedTuple):
    """Stored by position, so a new field goes last and has a default. Times are in microseconds."""

    id: str
    parent_id: str
    kind: Kind
    start: int
    end: int
    inputs: Sequence[Said] = ()
    outputs: Sequence[Said] = ()
    """A tool's span has its call as input, and its result as output."""
    error: str | None = None
    agent_id: str = ""
    agent_version: str = ""
    process_agent_id: str = ""
    """The resource's, which holds for all that the process does."""
    process_agent_version: str = ""
    user_id: str = ""
    session_id: str = ""
    conversation_id: str = ""
    model: str = ""
    tokens: Sequence[int] = (0, 0, 0, 0)
    """Input, output, cached and reasoning."""
    cost: float | None = None
    calls: int = 1
    latency: int = 0

    @property
    def system(self) -> str:
        return self.inputs[0].content if self.inputs and self.inputs[0].role == "system" else ""


def pack(spans: Iterable[Span]) -> bytes:
    """Each model call repeats the history, so messages are stored once and referred to by number."""
    numbers: dict[Said, int] = {}

    def numbered(messages: Sequence[Said]) -> list[int]:
        return [numbers.setdefault(each, len(numbers)) for each in messages]

    rows = [(*span[:5], numbered(span.inputs), numbered(span.outputs), *span[7:]) for span in spans]
    return to_json([list(numbers), rows])


def unpack(packed: bytes) -> list[Span]:
    stored, rows = from_json(packed)
    said = [Said(each[0], each[1], tuple(map(Call._make, each[2])), each[3], each[4]) for each in stored]
    for row in rows:
        row[5:7] = [said[number] for number in row[5]], [said[number] for number in row[6]]
    return [Span(*row[: len(Span._fields)]) for row in rows]
