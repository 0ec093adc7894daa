"""Puts the service's sentences, numbers and times into one language."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from typing import Any

from babel import Locale, dates, numbers
from markupsafe import Markup

from api.web.i18n import vocabulary
from api.web.i18n.languages import translations
from domain.errors import InvalidFields, Refusal, field_path
from domain.evaluations.usage import rounded_cost
from domain.messages import Message

# The API starts a sentence with the field that it is about.
_ABOUT_A_FIELD = re.compile(r"(?:([a-z_]+)|\{field\}): ")


class Translator:
    def __init__(self, language: str) -> None:
        self.say = translations(language).gettext
        self._locale = Locale.parse(language)

    def sentence(self, template: str, values: Mapping[str, object]) -> str:
        field, said = self._about(template, values)
        return said if field is None else self._labelled(field, said)

    def problems(self, refusal: Refusal) -> list[tuple[str, str]]:
        """Each is the name of a form's field, or nothing, and what to tell the user."""
        if isinstance(refusal, InvalidFields):
            return list(dict.fromkeys(map(self._field_problem, refusal.errors)))
        field, said = self._about(refusal.template, refusal.values)
        return [(field or "", self._labelled(field or "", said))]

    def refusal(self, refusal: Refusal) -> str:
        return " ".join(text for _, text in self.problems(refusal))

    def stored(self, text: str) -> str:
        """What a provider or a model said stays as it is."""
        return self.sentence(text.template, text.values) if isinstance(text, Message) else text

    def worded(self, value: Any, field: str) -> Any:
        """A form's value, or one row of it, with its choices as the form words them."""

        def word(words: Mapping[str, str], cell: Any) -> Any:
            return self.say(words[cell]) if isinstance(cell, str) and cell in words else cell

        if by_cell := vocabulary.ROW_CHOICES.get(field):
            return [
                self.worded(part, field)
                if isinstance(part, list | tuple)
                else word(by_cell.get(index, {}), part)
                for index, part in enumerate(value)
            ]
        return word(vocabulary.CHOICES.get(field, {}), value)

    def number(self, value: float) -> str:
        return numbers.format_decimal(value, locale=self._locale)

    def cost(self, value: float) -> str:
        return numbers.format_decimal(rounded_cost(value), locale=self._locale, decimal_quantization=False)

    def percent(self, rate: float | None) -> str:
        if rate is None:
            return "—"
        # Neither one failure in a thousand nor one pass may round to all or none.
        gap = min(rate, 1 - rate)
        decimals = next((count for count in range(6) if gap * 100 * 10**count > 0.6), 0)
        return numbers.format_percent(rate, f"0.{'#' * decimals}%" if decimals else "0%", locale=self._locale)

    def duration(self, seconds: float) -> str:
        return dates.format_timedelta(timedelta(seconds=max(seconds, 1)), threshold=1.5, locale=self._locale)

    def moment(self, time: datetime) -> str:
        day = dates.format_date(time.astimezone(UTC), locale=self._locale)
        return f"{day}, {time.astimezone(UTC):%H:%M} UTC"

    def ago(self, time: datetime) -> Markup:
        age = datetime.now(UTC) - time
        if age < timedelta(minutes=1):
            text = self.say(vocabulary.JUST_NOW)
        elif age < timedelta(days=7):
            text = dates.format_timedelta(-age, add_direction=True, threshold=1, locale=self._locale)
        else:
            text = dates.format_date(time.astimezone(UTC), locale=self._locale)
        return Markup('<time datetime="{}" title="{}">{}</time>').format(
            time.isoformat(timespec="seconds"), self.moment(time), text
        )

    def _about(self, template: str, values: Mapping[str, object]) -> tuple[str | None, str]:
        """The field that a sentence starts with, if any, and the rest of it."""
        words = {name: self._value(name, each) for name, each in values.items()}
        if template in vocabulary.REWORDED:
            template = vocabulary.REWORDED[template]
            if check := vocabulary.CHECKS.get(str(values.get("type"))):
                words["type"] = self.say(check)
        said = self.say(template)
        if about := _ABOUT_A_FIELD.match(template):
            return about[1] or str(values["field"]), said.removeprefix(about[0]).format(**words)
        return None, said.format(**words)

    def _labelled(self, field: str, said: str) -> str:
        label = vocabulary.FIELDS.get(field)
        return f"{self.say(label)}: {said}" if label else said[:1].upper() + said[1:]

    def _value(self, name: str, value: object) -> object:
        if isinstance(value, Refusal):
            return self.refusal(value)
        if isinstance(value, float):
            return self.number(value)
        if not isinstance(value, str):
            return value
        if name in ("role", "needed"):
            return self.say(vocabulary.TERMS.get(value, value))
        if name == "verdict":
            return self.say(vocabulary.STATES[value][0])
        if name == "capability":
            return f"“{self.say(vocabulary.CAPABILITIES[value])}”"
        return self.stored(value)

    def _field_problem(self, error: Mapping[str, Any]) -> tuple[str, str]:
        context, named = error.get("ctx") or {}, None
        if isinstance(refusal := context.get("error"), Refusal):
            named, cause = self._about(refusal.template, refusal.values)
        elif template := vocabulary.VALIDATION.get(error["type"]):
            cause = self.sentence(template, context)
        else:
            cause = error["msg"]
        field = "" if error["type"] == "extra_forbidden" else _form_field(error["loc"]) or named or ""
        cause = cause.rstrip(".") + "."
        # What no form has came from a file, whose writer knows it by this name.
        return field, f"{field_path(error['loc'])}: {cause}" if error[
            "loc"
        ] and not field else self._labelled(field, cause)


def _form_field(location: Sequence[int | str]) -> str:
    """A problem inside a row belongs to its list: a function's name is not the agent's."""
    outer = [str(part) for part in takewhile(lambda part: isinstance(part, str), location)]
    names = ".".join(outer[-2:]), *reversed(outer), *map(str, reversed(location))
    return next((name for name in names if name in vocabulary.FIELDS), "")


translator = cache(Translator)
