"""A case's variables: `{{name}}` is replaced by plain text, once, and nothing else is interpreted."""

import json
import re
from typing import Any

from domain.base import clip
from domain.errors import Invalid
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.values import Budget, as_data, as_text, plain_name

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}|\{%[^{}]*%\}")


class Variables:
    def __init__(self, values: dict[str, Any], budget: Budget) -> None:
        self.values = {name: _variable_text(value) for name, value in values.items()}
        self._budget = budget

    def find(self, name: str) -> str | None:
        if name in self.values:
            return name
        return next((each for each in self.values if plain_name(each) == plain_name(name)), None)

    def fill(self, template: str, refusal: type[Invalid] = Invalid) -> str:
        def replace(found: re.Match[str]) -> str:
            name = self.find(found[1].strip()) if found[1] else None
            if name is None:
                raise refusal(
                    "{placeholder} is not the name of a variable ({names}); filters and logic are not run.",
                    placeholder=clip(found[0], 60),
                    names=self.names(),
                )
            self._budget.spend(len(self.values[name]))
            return self.values[name]

        return _PLACEHOLDER.sub(replace, template)

    def take_input(self, options: ImportOptions) -> str:
        """Returns the input. A variable that is used as the whole input is removed from `values`."""
        if options.template:
            return self.fill(options.template)
        if options.input_column:
            if (name := self.find(options.input_column)) is None:
                raise Invalid(
                    "There is no column or variable “{name}”, only: {names}.",
                    name=options.input_column,
                    names=self.names(),
                )
            return self.values.pop(name)
        if len(self.values) > 1:
            raise Invalid(
                "There are several variables ({names}). Name the input column, or give a template.",
                names=self.names(),
            )
        if not self.values:
            raise Invalid("There is no input, and no variable to take it from.")
        return self.values.popitem()[1]

    def names(self) -> str:
        return clip(", ".join(sorted(self.values)), 200)


def _variable_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(as_data(value), ensure_ascii=False, separators=(",", ":"))
    return str(as_text(value) or "")
