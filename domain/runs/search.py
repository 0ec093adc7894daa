"""The words by which a run is found."""

import re
from collections.abc import Iterable
from itertools import islice

WORDS_IN_A_RUN = 10_000

_WORD_CHARACTERS = 64
# Chinese and Japanese have no spaces, so each character is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")


def words(texts: Iterable[str]) -> list[str]:
    """Each once, in lower case."""
    found: dict[str, None] = {}
    # Most pieces are whole words already, and splitting is many times quicker than the pattern.
    for piece in dict.fromkeys(" ".join(texts).lower().split()):
        if piece.isascii() and piece.isalnum():
            found[piece[:_WORD_CHARACTERS]] = None
        else:
            found.update((word[:_WORD_CHARACTERS], None) for word in _WORD.findall(piece))
    return list(islice(found, WORDS_IN_A_RUN))
