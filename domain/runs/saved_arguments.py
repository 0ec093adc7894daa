"""Which arguments of a run's call a later run can be held to."""

import re
from collections.abc import Sequence
from typing import Any

from domain.suites.checks import fold

_TWO_WORDS = re.compile(r"[^\W\d]{2}\W? +\W?[^\W\d]")


def without_own_wording(arguments: dict[str, Any], told: Sequence[str]) -> dict[str, Any]:
    """A model words a query or a note anew each time. `told` are the folded texts that it could quote."""

    def is_own_wording(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(is_own_wording, value))
        if not (isinstance(value, str) and _TWO_WORDS.search(value)):
            return False
        phrase = fold(value)
        return not any(phrase in text for text in told)

    def kept(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: kept(each) for name, each in value.items() if not is_own_wording(each)}
        return list(map(kept, value)) if isinstance(value, list) else value

    return dict(kept(arguments))
