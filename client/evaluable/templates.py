"""Fills in a prompt's `{{variables}}`. The service uses this too, so what is evaluated is what is served."""

import re
from collections.abc import Iterable, Mapping

from evaluable.errors import MissingVariable

PLACEHOLDER = re.compile(r"\{\{\s*([^\s{}]+)\s*\}\}")


def fill(prompt: str, variables: Iterable[str], values: Mapping[str, str]) -> str:
    """Replaces `{{names}}` in one pass, so that braces in a value stay text.

    Those that are declared, or with none declared, those that have a value.
    """
    declared = set(variables) or set(values)

    def value(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name not in declared:
            return placeholder[0]
        if name not in values:
            raise MissingVariable(name)
        if not isinstance(text := values[name], str):  # `sub` would drop a None without a word.
            raise TypeError(f"vars: “{name}” must be a str, not {type(text).__name__}.")
        return text

    return PLACEHOLDER.sub(value, prompt) if declared else prompt
