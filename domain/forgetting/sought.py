"""What an erasure looks for, in every spelling in which it may be stored."""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, Literal
from urllib.parse import quote

from domain.suites.checks import fold

Kind = Literal["text", "user_id"]

ERASED = "[erased]"
SHORTEST = 6
"""Letters and digits in a text. It is also the shortest beginning by which a clipped text is known."""

_PREFILTERED = 20
# JSON inside JSON doubles its backslashes. Python needs the bound to stay linear, and PostgreSQL does not.
_PYTHON, _POSTGRES = r"\\{1,8}", r"\\+"
_OWN_ID = re.compile(r"[0-9a-f]{16}(?:[0-9a-f]{16})?(?:-[a-z0-9-]+)?")
_ID_KEYS = ("_id", "_ids", "revision", "digest")
# Of the scripts that put spaces between words, with combining accents. Escapes are known up to Cyrillic.
_LETTER = "(?:[^\\W\\d_\u0e00-\u109f\u1780-\u17ff\u2e80-\U0010ffff]|[\u0300-\u036f])"
_IN_JSON = "u0(?i:0[c-f][0-9a-f]|[1-4][0-9a-f]{2}|5[0-2][0-9a-f])"
_IN_A_URL = "%(?i:c[3-9a-f]|d[0-4])%(?i:[89ab][0-9a-f])"
# The end of an escape is neither a letter nor a digit.
_AFTER_AN_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9a-fA-F]{2})"
_WORD = (
    rf"(?:(?<!{_LETTER})|{_AFTER_AN_ESCAPE})(?<!\\{_IN_JSON})(?<!{_IN_A_URL})",
    rf"(?!{_LETTER}|{_PYTHON}{_IN_JSON}|{_IN_A_URL})",
)
_NUMBER = rf"(?:(?<!\d)|{_AFTER_AN_ESCAPE})", r"(?!\d)"
_AROUND = 60


class Sought:
    """A text is found in any letter case, but not inside a word or number. A user's id must be exact."""

    def __init__(self, kind: Kind, value: str, *, is_a_name: bool = False) -> None:
        self.kind, self.value = kind, value
        plain = " ".join(unicodedata.normalize("NFC", value).split())
        self._characters = plain if kind == "text" else value
        # An id such as 42 or "guest" means the person only where it is given as a user's id.
        self._is_distinctive = not is_a_name and len(value) >= 8 and bool(re.search(r"[\d@]", value))
        # Joann is not Ann, nor Ivanova Ivanov, nor 112 12.
        self._start, self._end = _edges(plain[:1])[0], _edges(plain[-1:])[1]

    @cached_property
    def prefilter(self) -> str:
        """For PostgreSQL. It matches all that `redact` would change, and may match more."""
        units = self._units(_POSTGRES)[:_PREFILTERED]
        if self.kind == "user_id":
            return ("" if self._is_distinctive else "user_id.*") + "".join(units)
        clipped = _character("…", _POSTGRES)
        rest = reduce(lambda later, unit: f"(?:{clipped}|{unit}{later})", reversed(units[SHORTEST:]), "")
        return "".join(units[:SHORTEST]) + rest

    def is_whole_in(self, text: str) -> bool:
        return bool(self._whole.search(text))

    def is_in(self, text: str) -> bool:
        return bool(self._whole_or_clipped.search(text))

    def may_be_in(self, data: bytes) -> bool:
        """Whatever is beside it: Protobuf puts a string's length before it, which may read as a letter."""
        return bool(self._anywhere.search(data.decode(errors="replace")))

    def excerpt(self, text: str) -> str:
        """Its first place in the text with what is around it, or nothing."""
        if not (found := self._whole.search(text) or self._whole_or_clipped.search(text)):
            return ""
        start, end = max(found.start() - _AROUND, 0), found.end() + _AROUND
        return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))

    def longer_in(self, text: str) -> set[str]:
        """The longer words and numbers that have the text in them, and so are left alone."""
        words = set[str]()
        for found in self._unbounded.finditer(text) if self.kind == "text" else ():
            start, end = found.span()
            if not self._whole.match(text, start):
                is_at_start = re.compile(self._start).match(text, start)
                before = "" if is_at_start else re.split(r"\W", text[max(start - _AROUND, 0) : start])[-1]
                words.add((before + found[0] + re.split(r"\W", text[end : end + _AROUND])[0]).lower())
        return words

    def redact(self, value: Any, key: str = "") -> Any:
        """A copy of a text or a JSON value without it. Texts get no longer, as they have limits."""
        if isinstance(value, str):
            # A phone number's digits can turn up inside one of the service's own ids.
            if key.endswith(_ID_KEYS) and _OWN_ID.fullmatch(value) and not self._whole.fullmatch(value):
                return value
            if key == self.kind == "user_id":
                return ERASED if value == self.value else value
            return self._whole_or_clipped.sub(_mark, value)
        if isinstance(value, list):
            return [self.redact(each, key) for each in value]
        if isinstance(value, dict):
            if value.keys() == {"code", "template", "values"}:
                return value | {"values": self.redact(value["values"])}
            return {self.redact(name): self.redact(each, name) for name, each in value.items()}
        return 0 if type(value) is int and self._whole.fullmatch(str(value)) else value

    @cached_property
    def _unbounded(self) -> re.Pattern[str]:
        return re.compile("".join(self._units(_PYTHON)))

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        whole = self._unbounded.pattern
        if self.kind == "text":
            return re.compile(self._start + whole + self._end)
        if self._is_distinctive:
            return re.compile(rf"(?:(?<![\w.@+-])|(?<=\\[nrt])){whole}(?![\w@+-]|\.\w)")
        return re.compile(rf'(?:(?<="user_id":")|(?<="user_id": ")){whole}(?=")')

    @cached_property
    def _whole_or_clipped(self) -> re.Pattern[str]:
        if self.kind == "user_id":
            return self._whole
        return re.compile(self._start + self._anywhere.pattern + self._end)

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        if self.kind == "user_id":
            return self._whole
        units, clipped = self._units(_PYTHON), _character("…", _PYTHON)
        rest = "".join(f"(?:{unit}|(?={clipped}))" for unit in units[SHORTEST:])
        return re.compile("".join(units[:SHORTEST]) + rest)

    def _units(self, slashes: str) -> list[str]:
        """A pattern for each character."""
        if self.kind == "user_id":
            return [_character(each, slashes) for each in self._characters]
        space = rf"(?:\s|\u00a0|\u202f|%20|{slashes}(?:[nrt]|u00[aA]0|u202[fF]))+"
        return [space if each == " " else _in_any_case(each, slashes) for each in self._characters]


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with each text changed, and the same keys."""
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    if isinstance(value, dict):
        return {name: with_texts(each, change) for name, each in value.items()}
    return change(value) if isinstance(value, str) else value


def _edges(character: str) -> tuple[str, str]:
    """What must hold before a text that begins with it, and after one that ends with it."""
    return _WORD if re.match(_LETTER, character) else _NUMBER if character.isdecimal() else ("", "")


def _mark(found: re.Match[str]) -> str:
    return ERASED if len(found[0]) >= len(ERASED) else "[…]"


def _in_any_case(character: str, slashes: str) -> str:
    if character.isascii() and character.isalnum():
        return f"[{character.lower()}{character.upper()}]"
    cases = {character, character.lower(), character.upper(), fold(character)}
    # A Greek sigma has a form for the end of a word, which no change of case leads to.
    cases |= {"ς"} if "σ" in cases else set()
    cases |= {"'", "’"} if character in "'’" else set()
    forms = cases | {unicodedata.normalize("NFD", each) for each in cases}
    longest_first = sorted(forms, key=lambda form: (-len(form), form))
    return _either(["".join(_character(each, slashes) for each in form) for form in longest_first])


def _character(character: str, slashes: str) -> str:
    """As it is, as a JSON escape, and as in a URL."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be").hex(" ", 2).split()
    forms = ["".join(f"{slashes}u{_hex(unit)}" for unit in units)]
    if character in '"/\\':
        forms.append(slashes + ("" if character == "\\" else character))
    if (encoded := quote(character, safe="")) != character:
        forms.append(_hex(encoded))
    return _either([*forms, re.escape(character)])


def _hex(digits: str) -> str:
    return "".join(f"[{each.lower()}{each.upper()}]" if each.isalpha() else each for each in digits)


def _either(patterns: list[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
