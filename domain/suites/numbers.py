"""Numbers as people and models write them."""

import re
from decimal import Decimal

Amount = int | float

# Only this much before the last digit is read, so the time is bounded and every number fits a float.
_WINDOW = 200
_CURRENCIES = "$€£¥₹₽"
_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_LATEX = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"(?<=\d)(?=\\[dt]?frac)": " ",
        r"\\[dt]?frac\{(\d+)\}\{(\d+)\}": r"\1/\2",
        r"\{,\}|,\\!": ",",
        r"\\,": " ",
        r"\\\$": "$",
        # The power of a unit, as in 25 m^2.
        r"(?<=[^\W\d]|\})\^\{?[23](?!\d)": "",
    }.items()
]
_NUMBER = re.compile(
    rf"""
    # After a letter or a number it is a hyphen: COVID-19, 3-5.
    (?: (?P<minus> (?<![\dA-Za-zÀ-ԯ)%-]) [-−–‑] (?:[{_CURRENCIES}][ ]?)? ) | \+ )?
    (?:
        (?<!/) (?:(?P<whole>\d+)[ ])? (?P<over>\d+) / (?P<under>[1-9]\d*) (?![/.,]?\d)
      | (?:
            (?P<commas> [1-9]\d{{0,2}} (?:,\d\d)* (?:,\d{{3}})+ (?:\.\d+)? )       # 1,234.5 and 1,23,456
          | (?P<decimal_comma>
                [1-9]\d{{0,2}} (?:\.\d{{3}})+ (?:\.\d{{3}}|,\d+)                   # 1.234,5 and 1.234.567
              | (?<!\d,) \d+,\d+ (?![,.]\d) )                                      # 3,14 but not 1,2,3
          | (?P<plain>
                [1-9]\d{{0,2}} (?:[ '’\u00a0\u2009\u202f]\d{{3}})+ (?:[.,]\d+)?    # 1 234,5 and 1'234.5
              | \d+ (?:\.\d+)? | (?<![\w.]) \.\d+ )
        )
        (?P<exponent> [eE][-+]?\d\d? )? (?!\d)
    )
    """,
    re.VERBOSE,
)
_SCALES = {
    10**3: "thousand|тыс|тысяч(?:а|и|у|ей|ами|ах)?",
    10**6: "million|млн|миллион(?:а|у|е|ов|ом|ами|ах)?",
    10**9: "billion|млрд|миллиард(?:а|у|е|ов|ом|ами|ах)?",
    10**12: "trillion|трлн|триллион(?:а|у|е|ов|ом|ами|ах)?",
}
_SCALE_WORDS = {
    scale: re.compile(rf"[^\S\n]?(?:{words})\b", re.IGNORECASE) for scale, words in _SCALES.items()
}
# Only in a sum of money: elsewhere such a letter may be a unit, as in 5m.
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_SHORT_SUM = re.compile(rf"[{_CURRENCIES}] ?[\d.,]+(k|m|bn?)\b", re.IGNORECASE)


def last_number(text: str) -> Amount | None:
    for pattern, plain in _LATEX:
        text = pattern.sub(plain, text)
    if not (last := _LAST_DIGIT.match(text)):
        return None
    start = max(0, last.end() - _WINDOW)
    *_, found = _NUMBER.finditer(text, start, last.end())
    scale = next((scale for scale, word in _SCALE_WORDS.items() if word.match(text, last.end())), 1)
    for money in _SHORT_SUM.finditer(text, start):
        if money.start(1) == last.end():
            scale = _SHORT_SCALES[money[1].casefold()]
    return None if found.start() == start > 0 else _amount(found, scale)


def as_number(text: str) -> Amount | None:
    """Of a text that is one number, with a currency sign at most."""
    found = _NUMBER.fullmatch(text.strip().strip(_CURRENCIES).strip()) if len(text) <= _WINDOW else None
    return _amount(found) if found else None


def is_within(tolerance: float, one: Amount, other: Amount) -> bool:
    """In decimals, where 1.1 is within 0.1 of 1."""
    return abs(Decimal(str(one)) - Decimal(str(other))) <= Decimal(str(tolerance))


def _amount(found: re.Match[str], scale: int = 1) -> Amount:
    if found["over"]:
        size = Decimal(found["whole"] or 0) + Decimal(found["over"]) / Decimal(found["under"])
    else:
        group_mark = "," if found["commas"] else "." if found["decimal_comma"] else ""
        written = (found["commas"] or found["decimal_comma"] or found["plain"]).replace(group_mark, "")
        size = Decimal(re.sub(r"[^\d.]", "", written.replace(",", ".")) + (found["exponent"] or ""))
    if scale > 1:  # Multiplying rounds to 28 digits.
        size *= scale
    amount = int(size) if size == int(size) else float(size)
    return -amount if found["minus"] else amount
