"""Pages show a rubric's quotation in a place of its own, and never the mark that sets it apart."""

from domain.evaluations.judge import QUOTATION


def split(text: str) -> tuple[str, str]:
    """The rubric itself, and its quotation."""
    rubric, _, quotation = text.partition(QUOTATION)
    return rubric.strip(), quotation.strip()


def joined(rubric: str, quotation: str) -> str:
    return f"{rubric} {QUOTATION} {quotation.strip()}" if quotation.strip() else rubric
