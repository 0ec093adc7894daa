"""Reads the numbers of a form as its language writes them: 0,7 in Russian, and 1,000 in English."""

import re
from contextlib import suppress

from babel.numbers import NumberFormatError, get_decimal_symbol, parse_decimal
from starlette.datastructures import FormData

from api.web.i18n.languages import LANGUAGES
from domain.suites.checks import OF_A_NUMBER

FIELDS = frozenset(
    {
        *("temperature", "max_tokens", "max_turns", "checks.tolerance", "share"),
        *("traffic_days", "run_days", "evaluation_days", "hours"),
    }
)
"""Text boxes that take a number. The browser itself reads an input of the type `number`."""

_WRITTEN = re.compile(r"[-+]?\d[\d\s,.]{0,40}")
_ROUND_THOUSANDS = re.compile(r"[1-9]\d{0,2},000")


def plain_number(text: str, language: str) -> str:
    """As JSON writes it. Anything else stays as it was typed, for validation to refuse."""
    written = re.sub(r"\s", "\N{NO-BREAK SPACE}", text.strip())
    # Where the comma is the decimal mark, 1,000 would pass for 1, which nobody means by it.
    is_in_doubt = get_decimal_symbol(language) == "," and _ROUND_THOUSANDS.fullmatch(written)
    if _WRITTEN.fullmatch(written) and not is_in_doubt:
        with suppress(NumberFormatError):
            return f"{parse_decimal(written, language, strict=True):f}"
    return text


def undoubted_number(text: str) -> str:
    """For where the language is not at hand: 0,7 has one reading, and 1,500 has two."""
    readings = {plain_number(text, language) for language in LANGUAGES} - {text}
    return readings.pop() if len(readings) == 1 else text


def with_plain_numbers(form: FormData, language: str) -> FormData:
    """A check's value is a number if the type that comes before it says so."""
    items, check_type = form.multi_items(), None
    for index, (name, value) in enumerate(items):
        if name == "checks.type":
            check_type = value
        if isinstance(value, str) and (name in FIELDS or (name == "checks" and check_type in OF_A_NUMBER)):
            items[index] = name, plain_number(value, language)
    return FormData(items)
