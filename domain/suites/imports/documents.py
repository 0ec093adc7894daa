"""JSON, JSON Lines and YAML as plain values."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml

from domain.errors import Invalid, TooLarge
from domain.messages import Message
from domain.suites.imports.values import FILE_NESTING, Bare, Budget, as_list, too_deep
from domain.suites.suites import check_size

# YAML 1.2's core schema, in which Yes, No and 12:30 are text.
YAML_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
YAML_BARE = re.compile(
    r"true|True|TRUE|false|False|FALSE|0o[0-7]+|0x[0-9a-fA-F]+"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}
_NODE_BYTES = 16
_JSON_VALUES = 16_000_000
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_NOT_SPACE = re.compile(r"\S")
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_NO_BREAK_SPACES = "\xa0\u2007\u202f"
_NO_BREAK = Message("it has a no-break space, which looks like a plain one; type it again", "syntax")
_IN_A_FENCE = Message("remove the Markdown fence (```) around it", "syntax")
# What the parser stopped at, and what to do about it.
_JSON_SLIPS = (
    (("//", "/*", "#"), Message("JSON has no comments; remove this one", "syntax")),
    (("```",), _IN_A_FENCE),
    (tuple(_NO_BREAK_SPACES), _NO_BREAK),
    (tuple("'“”‘’«„"), Message("JSON needs straight double quotes", "syntax")),
    (("True", "False", "None"), Message("JSON writes true, false and null", "syntax")),
)


class Located(dict[str, Any]):
    """An object that knows the line it starts on."""

    __slots__ = ("line",)
    line: int


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key “{Counter(key for key, _ in pairs).most_common(1)[0][0]}” is repeated")
    return fields


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_JSON = json.JSONDecoder(
    parse_float=Bare, parse_int=Bare, parse_constant=_no_constant, object_pairs_hook=_unique_keys
)


def decode(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding or json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise Invalid(
            "Line {line} is not {encoding} text. Save the file as UTF-8, or name its encoding, "
            "such as windows-1252 or windows-1251.",
            line=data.count(b"\n", 0, error.start) + 1,
            encoding=error.encoding,
        ) from None
    except (LookupError, UnicodeError):
        raise Invalid("The encoding “{encoding}” is unknown.", encoding=encoding) from None


def _json_cause(error: json.JSONDecodeError) -> str:
    text, at = error.doc, error.pos
    if text.startswith(("]", "}"), at) and text[:at].rstrip().endswith(","):
        return Message("remove the comma before the closing bracket", "syntax")
    return next((cause for starts, cause in _JSON_SLIPS if text.startswith(starts, at)), error.msg)


def _yaml_cause(text: str, line: int, problem: str) -> str:
    """The parser may notice a slip only on the line after it."""
    near = text.split("\n", line)[max(line - 2, 0) : line]
    if any(map(_FENCE.match, near)):
        return _IN_A_FENCE
    if any(re.match(r"[ -]*\t", each) for each in near):
        return Message("it is indented with a tab; use spaces", "syntax")
    if any(re.search(f"(?:^ *|[:-])[{_NO_BREAK_SPACES}]", each) for each in near):
        return _NO_BREAK
    return problem


def json_cell(text: str, column: str) -> Any:
    try:
        return _JSON.decode(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise Invalid("{column} is not valid JSON: {cause}.", column=column, cause=str(error)) from None


def json_documents(text: str) -> Iterator[Any]:
    """Each top-level value: one for JSON, one a line for JSON Lines."""
    # Count all commas first, which is fast. Exclude those in strings only if that is over the limit.
    if text.count(",") > _JSON_VALUES and _JSON_STRING.sub("", text).count(",") > _JSON_VALUES:
        raise TooLarge("A JSON file is limited to {limit} values.", limit=_JSON_VALUES)
    start, end, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = _JSON.raw_decode(text, start)
        except RecursionError:
            raise too_deep() from None
        except json.JSONDecodeError as error:
            raise Invalid(
                "Line {line}, column {column} is not valid JSON: {cause}.",
                line=error.lineno,
                column=error.colno,
                cause=_json_cause(error),
            ) from None
        except ValueError as error:
            raise Invalid(
                "The JSON that starts on line {line} is not valid: {cause}.", line=line, cause=str(error)
            ) from None
        if isinstance(document, dict):
            document = Located(document)
            document.line = line
        yield document


def yaml_documents(text: str) -> Iterator[Any]:
    try:
        yield from _YamlReader(text).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _bad_yaml(line, _yaml_cause(text, line, str(error.problem))) from None
    except yaml.reader.ReaderError as error:
        raise _bad_yaml(text.encode().count(b"\n", 0, error.position) + 1, error.reason) from None


def _bad_yaml(line: int, cause: str) -> Invalid:
    return Invalid("Line {line} is not valid YAML: {cause}.", line=line, cause=cause)


class _YamlReader:
    """Builds values from libyaml's events.

    PyYAML's own loaders follow YAML 1.1, let a repeated key win silently, and do not bound aliases.
    """

    def __init__(self, text: str) -> None:
        self.next_event = yaml.CBaseLoader(text).get_event
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.aliased = Budget()

    def documents(self) -> Iterator[Any]:
        while event := self.next_event():
            if isinstance(event, yaml.NodeEvent) and (document := self.node(event, 0)) is not None:
                yield document

    def node(self, event: Any, depth: int) -> Any:
        kind, size_before = type(event), self.size
        if kind is yaml.AliasEvent:
            return self.alias(event)
        if event.tag not in _TAGS:
            raise _bad_yaml(event.start_mark.line + 1, f"the tag {event.tag} is not supported")
        self.size += _NODE_BYTES
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value
            self.size += len(value)
            if not event.style and not event.tag:
                value = None if value in YAML_NULLS else Bare(value) if YAML_BARE.fullmatch(value) else value
        elif depth > FILE_NESTING:
            raise too_deep()
        elif kind is yaml.MappingStartEvent:
            value = self.mapping(event, depth + 1)
        else:
            value = []
            while type(item := self.next_event()) is not yaml.SequenceEndEvent:
                value.append(self.node(item, depth + 1))
                if depth <= 1:  # The list of cases: stop reading as soon as it is too long.
                    check_size(len(value))
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise _bad_yaml(event.start_mark.line + 1, f"*{event.anchor} names no finished anchor")
        value, size = self.anchors[event.anchor]
        self.size += size
        self.aliased.spend(size)
        return value

    def mapping(self, start: Any, depth: int) -> Located:
        fields, merged = Located(), []
        fields.line = start.start_mark.line + 1
        event: Any
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key, value = self.node(event, depth), self.node(self.next_event(), depth)
            if not isinstance(key, str):
                raise _bad_yaml(event.start_mark.line + 1, "a key must be text; put quotes around {{…}}")
            if key.lstrip("-").startswith(tuple(_NO_BREAK_SPACES)) and not getattr(event, "style", None):
                raise _bad_yaml(event.start_mark.line + 1, _NO_BREAK)
            if key in fields:
                raise _bad_yaml(event.start_mark.line + 1, f"the key “{key}” is repeated")
            if key == "<<" and not getattr(event, "style", None):
                merged += as_list(value)
            else:
                fields[str(key)] = value
        for other in merged:
            if not isinstance(other, dict):
                raise _bad_yaml(fields.line, "<< needs a mapping")
            fields.update({key: value for key, value in other.items() if key not in fields})
        return fields
