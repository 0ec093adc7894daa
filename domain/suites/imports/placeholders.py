"""A case's variables: `{{name}}` is replaced by plain text, once, and nothing else is interpreted."""

import json
import re
from typing import Any

from domain.base import clip
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.imports.context import Context
from domain.suites.imports.conversations import messages_in
from domain.suites.imports.names import INPUTS, key_of
from domain.suites.imports.options import Unsupported
from domain.suites.imports.values import Budget, as_data, as_text, plain_name

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}|\{%[^{}]*%\}")
_STEP = re.compile(r"[^.\[\]]+")


def placeholders(template: str) -> list[str]:
    return [(found[1] or found[0]).strip() for found in _PLACEHOLDER.finditer(template)]


def field_at(value: Any, path: str) -> Any:
    """What `name.field` or `name[0]` holds, or None."""
    for step in _STEP.findall(path):
        if isinstance(value, list):
            value = {str(position): item for position, item in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value


class Variables:
    def __init__(self, values: dict[str, Any], budget: Budget) -> None:
        self._written = values
        self.values = {name: variable_text(value) for name, value in values.items()}
        self._budget = budget
        self.used: set[str] = set()
        """Those that went into a template."""

    def find(self, name: str) -> str | None:
        if name in self.values:
            return name
        return next((each for each in self.values if plain_name(each) == plain_name(name)), None)

    def fill(self, template: str) -> str:
        def replace(found: re.Match[str]) -> str:
            path = (found[1] or found[0]).strip()
            name = self.find(path)
            if name is None and not (_STEP.search(path) and field_at(self._written, path) is not None):
                raise Unsupported(
                    "{placeholder} is none of this case's variables ({names}). Nothing else is put in.",
                    placeholder=clip(found[0], 60),
                    names=self.names(),
                )
            text = variable_text(field_at(self._written, path)) if name is None else self.values[name]
            self._budget.spend(len(text))
            self.used.add(name or _STEP.findall(path)[0])
            return text

        return _PLACEHOLDER.sub(replace, template)

    def take(self, wanted: str) -> Any:
        """Removes a variable, and returns it as an input."""
        text = self.values.pop(self.require(wanted))
        return messages_in(text) or text

    def require(self, wanted: str) -> str:
        if (name := self.find(wanted)) is None:
            raise Invalid(
                "There is no column or variable “{name}”, only: {names}.", name=wanted, names=self.names()
            )
        return name

    def take_input(self, context: Context) -> Any:
        """A variable that is used as the whole input is removed from `values`."""
        options = context.options
        if options.template:
            return self.fill(options.template)
        if options.input_column:
            return self.take(options.input_column)
        if not self.values:
            raise Invalid("There is no input, and no variable to take it from.")
        if len(self.values) == 1:
            return self.take(*self.values)
        if len(usual := [name for name in self.values if key_of(name) in INPUTS]) != 1:
            raise Invalid(
                "There are several variables ({names}). Name the input column, or give a template.",
                names=self.names(),
            )
        context.note(Message("The input is “{name}”.", "input", name=usual[0]))
        return self.take(usual[0])

    def names(self) -> str:
        return clip(", ".join(sorted(self.values)), 200)


def variable_text(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, dict | list):
        return json.dumps(as_data(value), ensure_ascii=False, separators=(",", ":"))
    return str(as_text(value) or "")
