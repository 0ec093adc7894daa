"""Wording is noise: at temperature 0 a model is steady for one exact text, and flips cases at any edit."""

from domain.base import digest
from domain.evaluations.results import Result

_LABELS = ("build", "draft", "copy", "cache", "template", "checksum", "source", "snapshot", "stamp")


def inert_text(*key: object) -> str:
    """Text that means nothing, and is the same for one key.

    It is a comment, as a model may take a plain line like "Ticket: 3fa91c" for a fact, and answer with it.
    """
    drawn = digest(*key)
    return f"<!-- {_LABELS[int(drawn[6:], 16) % len(_LABELS)]} {drawn[:6]} -->"


def inert_line(seed: str | None, result: Result) -> str:
    """A resample's closing line: new for each case and repeat."""
    return "" if seed is None else inert_text(seed, result.case_id, result.repeat)
