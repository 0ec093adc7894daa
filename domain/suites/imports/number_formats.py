"""A number as a spreadsheet in English shows it: digits, grouping, percent and currency."""

import re
from decimal import ROUND_HALF_UP, Decimal

# Quoted, escaped, a currency with its locale, or a sign that needs no quotes. The rest only colours or pads.
_LITERAL = r"""(?:"[^"]*"|\\.|\[\$[^\]]*\]|\[[A-Za-z]+\]|[_*].|[-+$€£¥₽() ])*"""
_SECTION = re.compile(rf"({_LITERAL})([#,]*0+)(?:\.(0*)(#*))?( ?%)?({_LITERAL})")
_SHOWN = re.compile(r""""([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\]|[_*].""")


def formatted(value: float, style: str) -> str | None:
    """None if the format is not one of these, or the number has more digits than a spreadsheet keeps."""
    sections = style.split(";")
    position = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    if not (found := _SECTION.fullmatch(sections[position])):
        return None
    before, whole, fixed, optional, percent, after = found.groups("")
    number, places = abs(Decimal(f"{value:.15g}")) * (100 if percent else 1), len(fixed + optional)
    if number >= 1e15 or places >= 13:
        return None
    number = number.quantize(Decimal(10) ** -places, ROUND_HALF_UP)
    digits, _, fraction = f"{number:{',' if ',' in whole else ''}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(fixed), "0")
    text = digits.zfill(whole.count("0")) + (f".{fraction}" if fraction else "") + percent
    sign = "-" if value < 0 and position == 0 and number else ""
    return (sign + _text(before) + text + _text(after)).strip()


def _text(literal: str) -> str:
    return _SHOWN.sub(lambda found: "".join(found.groups("")), literal)
