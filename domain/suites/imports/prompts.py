"""A promptfoo configuration's prompts, as the templates of inputs."""

import csv
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from domain.base import clip
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.imports.context import Context, listing
from domain.suites.imports.conversations import is_chat, read_messages
from domain.suites.imports.documents import decode, json_cell, yaml_documents
from domain.suites.imports.named_files import only_content, read_files
from domain.suites.imports.nunjucks import Renderer, names_in
from domain.suites.imports.options import Unsupported
from domain.suites.imports.placeholders import Variables
from domain.suites.imports.settings import has_tools, name_others, not_read
from domain.suites.imports.values import as_data, as_list

_PATH = re.compile(
    r"\w+://.*|exec:.*|(?=.*[/*\\]|.*\.\w{2,4}$)[^\s{]+"
    r"|[^\n{]+\.(?:txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(?::[\w.]+)?"
)
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)
_JSON_CHAT = re.compile(r"""\s*\[\s*\{.*["']role["']""", re.DOTALL)
_YAML_CHAT = re.compile(r"(?:(?:#.*|---)?\n)*+\s*- role:")
_ONE_VARIABLE = re.compile(r"\s*\{\{[^{}]*\}\}\s*")
# Counted against the size of the file, so that many prompts times many tests cannot take long.
_TRY_BYTES = 16


@dataclass
class Prompt:
    title: str
    labels: list[str]
    """What a test may call it."""
    body: Any = ""
    """Text, or a list or an object with texts in it."""
    names: set[str] = field(default_factory=set)
    fault: Invalid | None = None
    has_history: bool = False
    """Whether it makes one conversation of the tests."""
    is_used: bool = False

    @property
    def adds_words(self) -> bool:
        return not (isinstance(self.body, str) and _ONE_VARIABLE.fullmatch(self.body))

    def is_called(self, name: str) -> bool:
        start = name[:-1] if name.endswith("*") else f"{name}:"
        return any(label == name or label.startswith(start) for label in self.labels)

    def input(self, renderer: Renderer, prefix: str, suffix: str) -> Any:
        self.is_used = True
        if isinstance(self.body, str):
            return _as_input(renderer.prompt(prefix + self.body + suffix))
        filled = _map_texts(self.body, renderer.prompt)
        given = read_messages(filled) if is_chat(filled) else _indented(filled)
        return with_affixes(given, renderer, prefix, suffix)


def with_affixes(given: Any, renderer: Renderer, prefix: str, suffix: str) -> Any:
    if isinstance(given, str):
        return renderer.prompt(prefix) + given + renderer.prompt(suffix)
    if prefix or suffix:
        raise Unsupported("A prefix or suffix cannot be put around a list of messages.")
    return given


class Prompts:
    def __init__(self, written: Any, context: Context) -> None:
        self._context = context
        self._is_replaced = bool(context.options.template or context.options.input_column)
        self.has_tools = False
        if isinstance(written, dict):
            written = [{"id": source, "label": label} for source, label in written.items()]
        self._all = [prompt for each in as_list(written) for prompt in self._read(each)]

    def allowed(self, names: Any) -> list[Prompt]:
        """Those that a test's `prompts` name."""
        if names is None:
            return self._all
        if not self._all:
            not_read("test.prompts", self._context)
            return []
        wanted = list(map(str, as_list(names)))
        self._context.budget.spend(_TRY_BYTES * len(wanted) * len(self._all))
        if not (found := [each for each in self._all if any(map(each.is_called, wanted))]):
            raise Unsupported("The file has none of the test's prompts: {names}.", names=listing(wanted))
        return found

    def choose(self, allowed: list[Prompt], test: dict[str, Any]) -> Prompt | None:
        """A prompt that uses none of the tests' variables would give them all the same input."""
        if self._is_replaced or not allowed:
            return None
        self._context.budget.spend(_TRY_BYTES * len(allowed))
        usable = [each for each in allowed if not each.fault]
        for prompt in usable:
            if not prompt.names.isdisjoint(test["vars"]):
                return prompt
        of_checks = set(re.findall(r"\{\{\s*(\w+)", str(test["assert"])))
        return usable[0] if usable and test["vars"].keys() <= of_checks else None

    def input_without(self, allowed: list[Prompt], variables: Variables) -> Any:
        """For a test that has no prompt to be its template."""
        if allowed and not self._is_replaced:
            fault = allowed[0].fault
            # One of several variables would be only a part of the question.
            if fault and len(variables.values) != 1 and not any(each.has_history for each in allowed):
                raise Unsupported(
                    "Name the input column ({names}), or give a template. The prompt was not used: {cause}",
                    names=variables.names() or "—",
                    cause=fault.message,
                )
            self._context.note(
                Message(
                    "Where a test's variables are in no readable prompt, one of them is its input.",
                    "input",
                )
            )
        return variables.take_input(self._context)

    def report(self) -> None:
        note = self._context.note
        if any(each.is_used and each.adds_words for each in self._all):
            note(Message("The file's prompt is the template of each input.", "template"))
        if self._all[1:] and any(each.is_used for each in self._all):
            note(
                Message(
                    "Each test became a case only with the first prompt that uses its variables.",
                    "not_read",
                )
            )
        if unused := [each for each in self._all if not each.is_used]:
            note(
                Message(
                    "Prompts not used, {count} of {total}: {names}.",
                    "not_read",
                    count=len(unused),
                    total=len(self._all),
                    names=listing([f"“{each.title}”" for each in unused]),
                )
            )
        for each in unused:
            if each.fault and not self._is_replaced:
                cause = each.fault.message
                note(Message("The prompt “{name}”: {cause}", "not_read", name=each.title, cause=cause))

    def _read(self, written: Any) -> list[Prompt]:
        context, fields = self._context, written if isinstance(written, dict) else {"raw": written}
        name_others(fields, "prompts", ("id", "raw", "label", "display", "config"), context)
        name_others(fields.get("config"), "prompts.config", (), context)
        self.has_tools |= has_tools(fields.get("config"), context)
        source, label = fields.get("raw") or fields.get("id"), str(fields.get("label") or "")
        labels = [str(each) for each in (label, fields.get("id"), source) if each]
        title = _title(label or str(source or written))
        try:
            if not isinstance(source, str):
                raise Unsupported("It is neither text nor a file.")
            if not _PATH.fullmatch(source):
                return [self._parsed(Prompt(title, labels), str(source), "")]
            files, prompts = read_files(source, context), []
            for name, data in files:
                texts = [each for each in self._texts(name, data) if each.strip()]
                for number, text in enumerate(texts, 1):
                    title = _title(label if label and not files[1:] else name) + f" #{number}" * bool(
                        texts[1:]
                    )
                    prompts.append(self._parsed(Prompt(title, [*labels, name]), text, name))
            if not prompts:
                raise Unsupported("The file has no prompt.")
        except Invalid as refusal:
            return [Prompt(title, labels, fault=refusal)]
        return prompts

    def _texts(self, name: str, data: bytes) -> list[str]:
        text = decode(data, self._context.options.encoding).replace("\r\n", "\n")
        match PurePosixPath(name).suffix.lower():
            case ".txt":
                return [each.strip() for each in _SEPARATOR.split(text)]
            case ".jsonl":
                return text.split("\n")
            case ".csv" if "," in text:
                rows = csv.DictReader(text.splitlines(keepends=True), skipinitialspace=True)
                return [(row.get("prompt") or "").strip() for row in rows]
            case ".csv":
                return re.sub(r"(?i)\Aprompt\n", "", text).split("\n")
            case ".md" | ".j2" | ".json" | ".yaml" | ".yml":
                return [text]
        raise Unsupported("{path} is code, which an import never runs.", path=name)

    def _parsed(self, prompt: Prompt, text: str, file: str) -> Prompt:
        def loaded(value: str) -> Any:
            return only_content(value, self._context) if file and value.startswith("file://") else value

        def count(value: str) -> None:
            prompt.has_history |= bool(re.search(r"\{[{%][^{}]*\b_conversation\b", value))
            prompt.names |= names_in(value)

        prompt.body = text
        # Values go into the texts of a document. One that is not valid yet is read once they are in.
        with suppress(Invalid):
            document = next(yaml_documents(text), None) if file.endswith("ml") else json_cell(text, "")
            as_data(document)  # Refuses one that is nested too deeply.
            prompt.body = document if isinstance(document, dict | list) else text
        try:
            prompt.body = _map_texts(prompt.body, loaded)
            _map_texts(prompt.body, count)
            if prompt.has_history:
                raise Unsupported("It uses _conversation.")
        except Invalid as refusal:
            prompt.fault = refusal
        return prompt


def _title(text: str) -> str:
    return clip(" ".join(text[:200].removeprefix("file://").split()), 50)


def _map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _map_texts(item, change) for key, item in value.items()}
    return change(value) if type(value) is str else value


def _indented(document: Any) -> str:
    return json.dumps(as_data(document), ensure_ascii=False, indent=2)


def _as_input(text: str) -> Any:
    """A provider takes a list of messages in JSON or YAML as a chat."""
    if not (_JSON_CHAT.match(text) or _YAML_CHAT.match(text)):
        return text
    try:
        chat = json_cell(text, "prompt") if text.lstrip().startswith("[") else next(yaml_documents(text))
    except Invalid as refusal:
        raise Unsupported(
            "With its variables in, the chat cannot be read: {cause}", cause=refusal.message
        ) from None
    return read_messages(chat) if is_chat(chat) else text
