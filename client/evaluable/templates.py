"""Fills in a prompt's `{{variables}}`. The service uses this too, so what is evaluated is what is served."""

import re
from collections.abc import Iterable, Mapping

from evaluable.errors import MissingVariable

PLACEHOLDER = re.compile(r"\{\{\s*([^\s{}]+)\s*\}\}")


class Template:
    """The text is searched once, however often it is filled in."""

    def __init__(self, text: str, variables: Iterable[str]) -> None:
        self._text, self._declared = text, set(variables)
        self._places = [(found[1], *found.span()) for found in PLACEHOLDER.finditer(text)]

    def fill(self, values: Mapping[str, str]) -> str:
        """Replaces `{{names}}` in one pass, so that braces in a value stay text.

        Those that are declared, or with none declared, those that have a value.
        """
        names, pieces, done = self._declared or values, [], 0
        for name, start, end in self._places:
            if name not in names:
                continue
            if name not in values:
                raise MissingVariable(name)
            if not isinstance(value := values[name], str):
                raise TypeError(f"vars: “{name}” must be a str, not {type(value).__name__}.")
            pieces += [self._text[done:start], value]
            done = end
        return "".join([*pieces, self._text[done:]])
