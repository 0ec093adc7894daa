"""The part of promptfoo's template language that only puts values in. Anything more is refused."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

from domain import limits
from domain.base import clip
from domain.messages import Message, phrase
from domain.suites.imports.context import Context
from domain.suites.imports.conversations import is_chat
from domain.suites.imports.options import Unsupported
from domain.suites.imports.placeholders import field_at, variable_text
from domain.suites.imports.values import Bare, as_data, too_deep

# One that is never closed matches too, so that the text is searched only once.
_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|\{#.*?(?:#\}|\Z)", re.DOTALL)
_VALUE = re.compile(
    r"""\{\{\s*+(?!env[.\[]|[\d-])([^\s|()%"'+*/~=<>,:{}]++)((?:\s*+\|\s*+(?:dump|safe|trim))*+)\s*+\}\}"""
)
_ENDS = {"{{": "}}", "{%": "%}", "{#": "#}"}
_AS_JAVASCRIPT_PRINTS = re.compile(r"true|false|0|-?[1-9]\d{0,14}|-?(?:0|[1-9]\d*)\.\d*[1-9]")


def _is_inert(tag: str) -> bool:
    return tag.startswith("{#") or not tag.endswith(_ENDS[tag[:2]])


def _not_run(tag: str) -> Unsupported:
    return Unsupported(
        "{tag} needs filters, logic or the environment, which are not used.", tag=clip(tag, 60)
    )


def names_in(template: str) -> set[str]:
    """The variables that it uses. Refuses one that does more than put them in."""
    names = set()
    for tag in _TAG.findall(template):
        if found := _VALUE.fullmatch(tag):
            names |= {found[1], _root(found[1])}
        elif not _is_inert(tag):
            raise _not_run(tag)
    return names


def _root(path: str) -> str:
    return re.split(r"[.\[]", path, maxsplit=1)[0]


class Renderer:
    """One test's variables, which may use each other."""

    def __init__(self, written: dict[str, Any], answers: Collection[str], context: Context) -> None:
        """`answers` are the names under which earlier tests stored theirs."""
        self._written, self._answers, self._context = written, answers, context
        self._done: dict[str, Any] = {}
        self._open: list[str] = []
        self.used: set[str] = set()
        """The variables that went into a prompt, or into another variable."""
        self.values = {name: self._variable(name) for name in written}

    def _variable(self, name: str) -> Any:
        if type(value := self._written[name]) is not str:
            return value
        if name not in self._done:
            if name in self._open:
                raise Unsupported("The variable “{name}” refers to itself.", name=name)
            if len(self._open) > limits.NESTING:
                raise too_deep()
            self._open.append(name)
            self._done[name] = self._render(value.removesuffix("\n"), self._kept, self.used)
            self._open.pop()
        return self._done[name]

    def prompt(self, template: str) -> str:
        return self._render(template, self._empty, self.used)

    def value(self, template: str) -> str:
        """For a check, which would mean something else with a part missing."""
        return self._render(template, self._refused, set())

    def _render(self, template: str, missing: Callable[[str], str], used: set[str]) -> str:
        def replace(match: re.Match[str]) -> str:
            tag = match[0]
            if found := _VALUE.fullmatch(tag):
                used.update((found[1], _root(found[1])))
                text = self._output(found[1], re.findall(r"\w+", found[2]), tag)
                self._context.budget.spend(len(text or ""))
                return missing(tag) if text is None else text
            if _is_inert(tag):
                return "" if tag.endswith("#}") and tag.startswith("{#") else tag
            # A variable may quote code, whose braces are about nothing here.
            words = re.findall(r"\w+", tag)
            if self._open and tag[1] == "{" and not any(w == "env" or w in self._written for w in words):
                return missing(tag)
            raise _not_run(tag)

        return _TAG.sub(replace, template) if "{" in template else template

    def _output(self, path: str, filters: list[str], tag: str) -> str | None:
        name = path if path in self._written else _root(path)
        if name in self._answers:
            raise Unsupported("“{name}” is an earlier test's answer, which a case cannot use.", name=name)
        value = field_at(self._variable(name), path[len(name) :]) if name in self._written else None
        if value is None:
            if not self._open and ("-" in path or path.endswith(".length")):
                raise _not_run(tag)
            return "" if path in self._written else None
        for each in filters:
            if each == "dump":
                value = json.dumps(as_data(value), ensure_ascii=False, separators=(",", ":"))
            elif each == "trim":
                value = self.text(value).strip()
        return self.text(value)

    def text(self, value: Any) -> str:
        """As JavaScript prints it, where that loses nothing."""
        if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
            return ",".join(map(self.text, value))
        text = variable_text(value)
        if isinstance(value, Bare) and not _AS_JAVASCRIPT_PRINTS.fullmatch(value):
            self._context.mention(
                phrase("Kept as written, where promptfoo respells an unquoted value: {names}."), text
            )
        elif isinstance(value, dict | list) and not is_chat(value):
            self._context.note(Message("An object is put in as JSON, and not as [object Object].", "object"))
        return text

    def _empty(self, tag: str) -> str:
        self._context.mention(phrase("Empty where a test does not set it: {names}."), tag)
        return ""

    def _kept(self, tag: str) -> str:
        self._context.mention(phrase("Kept as text, since it names no variable: {names}."), tag)
        return tag

    def _refused(self, tag: str) -> str:
        raise Unsupported("{tag} names no variable of the test.", tag=clip(tag, 60))
