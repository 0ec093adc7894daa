"""Wording is noise: at temperature 0 a model is steady for one exact text, and flips cases at any edit."""

from domain.base import digest
from domain.evaluations.results import Result

_LABELS = ("Reference", "Ticket", "Session", "Request", "Batch")


def inert_line(seed: str | None, result: Result) -> str:
    """A closing line that means nothing: new for each case and repeat, and the same for one seed."""
    if seed is None:
        return ""
    drawn = digest(seed, result.case_id, result.repeat)
    return f"{_LABELS[int(drawn[6:], 16) % len(_LABELS)]}: {drawn[:6]}"
