"""Values as they are written in a file, and limits on how far they may expand."""

import difflib
import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from domain import limits
from domain.errors import Invalid, TooLarge
from domain.suites.checks import fold

# A check's value may use the whole limit, and sits a few levels down in its file.
FILE_NESTING = limits.NESTING + 8


class Bare(str):
    """An unquoted number or boolean. It keeps its spelling, since 1.10 and 007 are often meant as text."""

    __slots__ = ()

    def typed(self) -> bool | int | float:
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        try:
            if self.startswith(("0x", "0o")):
                return int(self, 0)
            return int(self) if self.lstrip("+-").isdigit() else float(self)
        except ValueError:
            raise Invalid("A number has too many digits.") from None


class Unreadable(str):
    """A workbook's cell whose exact text is not known. It refuses its row only if the text matters."""

    refusal: Invalid


class Budget:
    """Limits the size of a file once its aliases, references, templates and shared cells are expanded."""

    def __init__(self) -> None:
        self.left = limits.SUITE_BYTES

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise TooLarge(
                "An import is limited to {limit} MiB, also once unpacked and expanded.",
                limit=limits.SUITE_BYTES // limits.MIB,
            )


def too_deep() -> Invalid:
    return Invalid("Nesting is limited to {limit} levels.", limit=limits.NESTING)


def as_data(value: Any, depth: int = 0) -> Any:
    """Plain JSON values."""
    if depth > FILE_NESTING:
        raise too_deep()
    if isinstance(value, dict):
        return {str(key): as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(item, depth + 1) for item in value]
    return value.typed() if isinstance(value, Bare) else value


def as_text(value: Any) -> Any:
    """A single value as the text that was written. Anything else is left for validation to reject."""
    if isinstance(value, bool):
        return json.dumps(value)
    return str(value) if isinstance(value, Bare) else value


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_mapping(value: Any, field: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Invalid("{field} must be an object with named fields.", field=field)
    return value


def plain_name(name: str) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s-]+", "_", fold(name).strip())


@lru_cache(maxsize=1024)
def near_miss(word: str, known: Collection[str]) -> str | None:
    """The known word that this one looks like a misspelling of."""
    if len(word) > 40:
        return None
    return next(iter(difflib.get_close_matches(fold(word).strip(), known, n=1, cutoff=0.85)), None)
