"""A promptfoo configuration's prompt, as the template of each input."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from domain.base import clip
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.imports.context import Context
from domain.suites.imports.conversations import messages_in, read_messages
from domain.suites.imports.documents import decode, yaml_documents
from domain.suites.imports.named_files import read_files
from domain.suites.imports.placeholders import Variables, is_name, placeholders, whole_placeholder
from domain.suites.imports.values import as_list

_PATH = re.compile(r"\w+://.*|exec:.*|[^\s{]+\.(?:txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(?::[\w.]+)?")
_SEPARATOR = re.compile(r"^---[ \t]*$", re.MULTILINE)
# In a chat that is written as JSON, this filter only puts the quotes around a value.
_DUMP = re.compile(r"\{\{([^{}|]*)\|\s*dump\s*(?:\|\s*safe\s*)?\}\}")
# One that is never closed matches too, so that the text is searched only once.
_COMMENT = re.compile(r"\{#.*?(#\}|\Z)", re.DOTALL)
# Counted against the size of the file, so that many prompts times many tests cannot take long.
_MISS_BYTES = 16
_CHAT = re.compile(r"""\[.*["']role["']|-\s+role:""", re.DOTALL)


class _Template(NamedTuple):
    body: Any
    names: list[str]

    @property
    def is_one_variable(self) -> bool:
        return isinstance(self.body, str) and bool(whole_placeholder(self.body))


class Prompt:
    def __init__(self, written: Any, context: Context) -> None:
        self._context = context
        self._templates: list[_Template] = []
        self._fault: Invalid | None = None
        self.has_history = False
        """Whether it makes one conversation of all the tests."""
        prompts = list(written) if isinstance(written, dict) else as_list(written)
        if prompts and (context.options.template or context.options.input_column):
            context.note(Message("The agent takes the place of “{name}”.", "not_read", name="prompts"))
            prompts = []
        for prompt in prompts:
            with self._or_passed_over():
                for text in self._texts(prompt):
                    with self._or_passed_over():
                        self._templates.append(self._parse(text))
        if self._templates[1:]:
            context.note(Message("A test has only the first prompt that uses its variables.", "not_read"))
        self.names = list(dict.fromkeys(name for each in self._templates for name in each.names))

    @contextmanager
    def _or_passed_over(self) -> Iterator[None]:
        try:
            yield
        except Invalid as refusal:
            self._fault = self._fault or refusal
            self._context.note(Message("A prompt was not used: {cause}", "not_read", cause=refusal.message))

    def _template_for(self, variables: Variables) -> _Template | None:
        """A prompt that uses none of a test's variables would give every test the same input."""
        for template in self._templates:
            if not variables.values or any(variables.lookup(name) is not None for name in template.names):
                return template
            self._context.budget.spend(_MISS_BYTES * (1 + len(template.names)))
        return None

    def adds_words(self, variables: Variables) -> bool:
        template = self._template_for(variables)
        return template is not None and not template.is_one_variable

    def input(self, variables: Variables) -> Any:
        context = self._context
        if (template := self._template_for(variables)) is None:
            if self._templates:
                context.note(Message("The prompt was not used where it has no test's variable.", "not_read"))
            elif self._fault and len(variables.values) != 1 and not self.has_history:
                # One of several variables would be only a part of the question.
                raise Invalid(
                    "Name the input column ({names}), or give a template. The prompt was not used: {cause}",
                    names=variables.names() or "—",
                    cause=self._fault.message,
                )
            return variables.take_input(context)
        if template.is_one_variable and template.names[0] in variables.values:
            return variables.take(template.names[0])
        context.note(Message("The file's prompt is the template of each input.", "template"))
        return self._filled(template.body, variables)

    def _filled(self, template: Any, variables: Variables) -> Any:
        if isinstance(template, list):
            return [self._filled(item, variables) for item in template]
        if isinstance(template, dict):
            return {key: self._filled(item, variables) for key, item in template.items()}
        return variables.fill(template, missing=self._empty) if isinstance(template, str) else template

    def _empty(self, placeholder: str) -> str:
        self._context.note(
            Message("{placeholder} is empty where a test does not set it.", "empty", placeholder=placeholder)
        )
        return ""

    def _texts(self, prompt: Any) -> list[str]:
        if isinstance(prompt, dict):
            if prompt.get("config"):
                self._context.note(Message("“{name}” was not read.", "not_read", name="prompts.config"))
            prompt = prompt.get("raw") or prompt.get("id")
        if not isinstance(prompt, str):
            raise Invalid("It is neither text nor a file.")
        if not _PATH.fullmatch(prompt):
            return [prompt]
        texts: list[str] = []
        for name, data in read_files(prompt, self._context):
            if name.endswith((".csv", ".jsonl")):
                raise Invalid("{path} is a table of prompts.", path=name)
            text = decode(data, self._context.options.encoding).replace("\r\n", "\n")
            texts += _SEPARATOR.split(text) if name.endswith(".txt") else [text]
        return [text for text in texts if text.strip()] or [""]

    def _parse(self, text: str) -> _Template:
        text = _COMMENT.sub(lambda found: "" if found[1] else found[0], text)
        template: Any = text.strip()
        self.has_history |= "_conversation" in text and not self._templates
        if is_chat := _CHAT.match(re.sub(r"\A(?:(?:#.*|---)?\n)+", "", template)):
            text = _DUMP.sub(r'"{{\1}}"', template)
        names = placeholders(text)
        for name in names:
            if not is_name(name) or name.startswith("_conversation"):
                raise Invalid("It has “{text}”, and filters and logic are not run.", text=clip(name, 60))
        if is_chat:
            template = messages_in(text) or read_messages(next(yaml_documents(text), None))
        return _Template(template, names)
