"""The sentences of a hand-written prompt, and small edits that leave the rest of it as it is."""

import re
from collections.abc import Iterator

_MARK = r"[ \t]*(?:[-*•]|\d+[.)])[ \t]+"
_LIST_MARK = re.compile(f"^{_MARK}", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-zа-яё])|(?<=[。！？])|\n|\Z")
# A prompt cannot hold a NUL, so one marks the place of what was removed.
_GAP = re.compile(rf"^(?:{_MARK}|[ \t]*)\x00[ \t]*$\n?| \x00|\x00 ?", re.MULTILINE)
_PARAGRAPH = re.compile(r"\S.*(?:\n.*\S.*)*")
# A line's end also ends a sentence, so one that is wrapped has several parts.
_PARTS_OF_A_PASSAGE = 3


def sentences(prompt: str) -> list[str]:
    """Without the marks of lists."""
    return [prompt[start:end] for start, end in _sentence_spans(prompt)]


def passages(prompt: str) -> list[str]:
    """What `replaced` can replace: each sentence, alone and with the next few."""
    return [prompt[start:end] for start, end in _passage_spans(prompt)]


def replaced(prompt: str, passage: str, text: str) -> str:
    """Wherever the passage stands. With no text, a line that it leaves empty goes too."""
    pieces, done = [], 0
    for start, end in _passage_spans(prompt):
        if start >= done and prompt[start:end] == passage:
            pieces += [prompt[done:start], text or "\x00"]
            done = end
    return _GAP.sub("", "".join([*pieces, prompt[done:]]))


def extended(prompt: str, sentence: str) -> str:
    """At the end, but before closing paragraphs such as "Question: {{text}}" and "Answer:"."""
    ends = [each.end() for each in _PARAGRAPH.finditer(prompt) if not each[0].rstrip().endswith(("}}", ":"))]
    if not ends:
        return f"{sentence}\n\n{prompt}"
    return f"{prompt[: ends[-1]]}\n\n{sentence}{prompt[ends[-1] :]}"


def _sentence_spans(prompt: str) -> Iterator[tuple[int, int]]:
    unmarked, start = _LIST_MARK.sub(lambda mark: " " * len(mark[0]), prompt), 0
    for end in _SENTENCE_END.finditer(unmarked):
        if (part := unmarked[start : end.start()]).strip():
            yield end.start() - len(part.lstrip()), start + len(part.rstrip())
        start = end.end()


def _passage_spans(prompt: str) -> Iterator[tuple[int, int]]:
    spans = list(_sentence_spans(prompt))
    for first, (start, _) in enumerate(spans):
        yield from ((start, end) for _, end in spans[first : first + _PARTS_OF_A_PASSAGE])
