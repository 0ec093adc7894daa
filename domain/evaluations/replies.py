"""A model's reply, whichever API it came through."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from domain.base import Record
from domain.evaluations.usage import Usage
from domain.messages import Message

CUT_OFF = Message("The token limit cut the answer off. Raise max_tokens.", "cut_off")
_REASONING = re.compile(
    # A reply that was cut off never closes the tag.
    r"\A\s*<(think|thought)>.*?(?:(?<!`)</\1>\s*|\Z)"
    r"|\A\s*<\|channel>thought.*?(?:<channel\|>\s*|\Z)"
    # Some chat templates open the tag themselves.
    r"|\A(?>.*?(?:<think>|^</think>))(?<=</think>)\s*",
    re.S | re.M,
)
_OBJECT_START = re.compile(r'\{\s*"')
# A string is one token, so that the braces and words in it are passed over.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]|\b(?:True|False)\b', re.S)


class ToolCall(Record):
    id: str
    name: str
    arguments: str


class Failure(Record):
    """Why a call gave nothing usable."""

    meaning: str
    """As activities/llm/wire/meanings.py names it."""
    said: str
    status: int | None = None
    """None if `said` is a finish reason."""
    retry_after: float | None = None


class Reply(Record):
    text: str
    finish_reason: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    echo: str | None = None
    """What the provider wants back with these calls, such as signatures. Only its API's module reads it."""
    steps: Any = None
    """What a backend says that it did before this answer, as it sent it."""
    failure: Failure | None = None
    """Set if the reply was paid for, and is unusable."""
    model: str = ""
    usage: Usage = Usage()
    latency_ms: int = 0


def without_reasoning(text: str) -> str:
    reasoning = _REASONING.match(text) if "<" in text else None
    return text[reasoning.end() :] if reasoning else text


def json_objects(text: str) -> Iterator[str]:
    """The outermost objects among other words, with Python's True and False spelled as in JSON."""
    end = 0
    while start := _OBJECT_START.search(text, end):
        depth = 0
        for token in _TOKEN.finditer(text, start.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
        end = len(text) if depth else token.end()
        yield _TOKEN.sub(_as_json, text[start.start() : end])


def _as_json(token: re.Match[str]) -> str:
    return token[0].lower() if token[0] in ("True", "False") else token[0]
