"""Records of inputs and expected answers, whatever tool wrote them. Our own cases are the simplest such."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from domain.base import clip
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import OF_THE_EXPECTED
from domain.suites.imports import names
from domain.suites.imports.context import Context
from domain.suites.imports.conversations import (
    expected_calls,
    is_chat,
    messages_in,
    read_messages,
    read_tools,
)
from domain.suites.imports.documents import json_cell
from domain.suites.imports.evaluators import equality, evaluator_checks
from domain.suites.imports.names import key_of, one_of
from domain.suites.imports.native import native_fields
from domain.suites.imports.options import LeftOut, Unsupported
from domain.suites.imports.placeholders import Variables, placeholders, variable_text
from domain.suites.imports.values import Unreadable, as_data, as_list, as_text, near_miss, plain_name

Fields = dict[str, Any]

_OURS = frozenset(Case.model_fields)
_CHECKS = ("must_contain", "must_not_contain", "checks", "calls", "trajectory")
_EXTRAS = ("choices", "tools", "expectedtools", "evaluators")
_ASSERTION = re.compile(r"(?:not-)?(?:i?contains(?:-any|-all)?|equals|regex|starts-with|llm-rubric):")
_QUOTED = re.compile(r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\"""")
# NumPy prints no commas between them.
_PRINTED_TEXTS = re.compile(rf"\[\s*+(?:(?:{_QUOTED.pattern})[\s,]*+)++\]")


@dataclass
class _Layout:
    """Which of a record's fields holds what. Records with the same fields share one."""

    input: str | None = None
    expected: str | None = None
    id: str | None = None
    status: str | None = None
    extras: dict[str, str] = field(default_factory=dict)
    contexts: list[str] = field(default_factory=list)
    vars: list[str] = field(default_factory=list)
    metadata: list[str] = field(default_factory=list)


class Dataset:
    def __init__(self, context: Context, evaluators: Any = None) -> None:
        self._context, self._options = context, context.options
        self._evaluators = as_list(evaluators)
        self._layouts: dict[tuple[object, ...], _Layout] = {}
        self._chooses_input = bool(self._options.input_column or self._options.template)
        self._repeats = bool(self._evaluators or self._options.template or self._options.rubric)
        self._is_plain = not (self._chooses_input or self._evaluators or self._options.expected_column)

    def record(self, written: Fields) -> Case:
        """An object of JSON or YAML."""
        if written.keys() <= _OURS:
            return self.row(written, {})
        if isinstance(item := written.get("item"), dict) and written.keys() <= {"item", "sample"}:
            written = item  # OpenAI's Evals API.
        own = {key: value for key, value in written.items() if _is_our_field(key, value)}
        return self.row(own, {key: value for key, value in written.items() if key not in own}, strict=True)

    def row(self, own: Fields, others: Fields, strict: bool = False) -> Case:
        """`own` has a case's field names. If `strict`, a case with checks can have no unknown field."""
        has_checks = any(map(own.get, _CHECKS))
        if has_checks and self._is_plain and not others and _is_ours(own):
            return Case.model_validate(native_fields(own, self._context.budget))
        given = {key: own[key] for key in ("input", "expected") if key in own} | others
        shape = (has_checks, strict, *given)
        if (layout := self._layouts.get(shape)) is None:
            self._context.budget.spend(64 * len(shape))
            layout = self._layouts[shape] = self._layout(given, has_checks, strict)
        if layout.status and given[layout.status] == "ARCHIVED":
            raise LeftOut("It is archived.")
        rest = {key: value for key, value in own.items() if key not in ("input", "expected", "metadata")}
        fields = native_fields(rest, self._context.budget)
        self._add_labels(fields, layout, given, own.get("metadata"))
        expected = _certain(given[layout.expected]) if layout.expected else None
        if key_of(layout.expected or "") in names.ALTERNATIVES:
            expected = _alternatives(expected)
        expected = None if expected == "" else expected
        self._add_input(fields, layout, given)
        if is_chat(expected):
            expected = self._last_turn(fields, read_messages(expected)[-1])
        elif expected is None and key_of(layout.input or "") == "messages" and _ends_with_answer(fields):
            self._context.note(Message("The assistant's last turn is the expected answer.", "expected"))
            expected = self._last_turn(fields, fields["input"].pop())
        extras = {role: _structured(_certain(given[key])) for role, key in layout.extras.items()}
        if extras.get("choices"):
            expected = self._add_choices(fields, extras["choices"], expected)
        if extras.get("tools"):
            fields["functions"] = read_tools(extras["tools"])
        if extras.get("expectedtools"):
            fields |= expected_calls(extras["expectedtools"])
        self._add_checks(
            fields, expected, [*self._evaluators, *as_list(extras.get("evaluators") or None)], layout
        )
        case = Case.model_validate(fields)
        return self._context.counted(case) if self._repeats else case

    def _layout(self, given: Fields, has_checks: bool, strict: bool) -> _Layout:
        options, layout = self._options, _Layout()
        columns = Variables(dict.fromkeys(given), self._context.budget)
        if options.expected_column:
            layout.expected = columns.require(options.expected_column)
        free = [key for key in given if key != layout.expected]
        if options.input_column:
            layout.input = columns.find(options.input_column)
        if not layout.input and not options.template:
            layout.input = one_of(free, names.INPUTS)
        elif options.template and ("input" in free or "inputs" in free):
            layout.input = "input" if "input" in free else "inputs"
        in_template = {columns.find(name) for name in placeholders(options.template or "")}
        free = [key for key in free if key != layout.input]
        # Beside checks, whoever chooses the input gets every other column as a variable.
        known = [] if has_checks and self._chooses_input else [key for key in free if key not in in_template]
        if not layout.expected:
            layout.expected = one_of(known, names.EXPECTED)
        # In Ragas, `response` is what the application answered.
        if not layout.expected and key_of(layout.input or "") != "userinput":
            layout.expected = one_of(known, names.ANSWERS)
        if not layout.expected and strict and "expected" in free:
            layout.expected = "expected"
        for key in free:
            role = key_of(key) if key in known else ""
            if key == layout.expected:
                continue
            if role in _EXTRAS:
                layout.extras[role] = key
            elif role in names.CONTEXTS:
                layout.contexts.append(key)
            elif role in names.IDS and not layout.id:
                layout.id = key
            elif self._chooses_input and role not in names.METADATA:
                layout.vars.append(key)
            elif meant := near_miss(plain_name(key), _OURS - {"metadata", key}) if strict else None:
                raise Invalid("The field {field} is unknown. Is it {meant}?", field=key, meant=meant)
            elif strict and has_checks:
                raise Invalid("The field {field} is unknown.", field=clip(key, 60))
            else:
                layout.metadata.append(key)
            if role == "status":
                layout.status = key
        self._describe(layout)
        return layout

    def _describe(self, layout: _Layout) -> None:
        note = self._context.note
        if layout.input not in (None, "input") and not self._chooses_input:
            note(Message("The input is “{name}”.", "input", name=layout.input))
        if layout.expected not in (None, "expected"):
            note(Message("The expected answer is “{name}”.", "expected", name=layout.expected))
        for key in layout.contexts:
            note(_variable_note(key))
        if kept := [key for key in layout.metadata if key_of(key) not in names.METADATA]:
            note(Message("Kept as metadata only: {names}.", "metadata", names=clip(", ".join(kept), 400)))

    def _add_labels(self, fields: Fields, layout: _Layout, given: Fields, own_metadata: Any) -> None:
        metadata = _as_metadata("metadata", own_metadata)
        for key in layout.metadata:
            metadata |= _as_metadata(key, given[key])
        if layout.id and (id_ := variable_text(given[layout.id])):
            # A row number would name unrelated cases alike in every file.
            if fields.get("name") or id_.removesuffix(".0").isdigit():
                metadata[layout.id] = id_
            else:
                fields["name"] = id_
        if metadata:
            fields["metadata"] = metadata

    def _add_input(self, fields: Fields, layout: _Layout, given: Fields) -> None:
        context = self._context
        values = {key: _certain(given[key]) for key in layout.vars}
        for key in layout.contexts:
            values[key] = "\n\n".join(map(variable_text, as_list(_structured(_certain(given[key])))))
        written = _certain(given[layout.input]) if layout.input else None
        if isinstance(written, dict) and is_chat(written.get("messages")):
            if written.get("tools"):
                fields["functions"] = read_tools(written["tools"])
            values |= {key: value for key, value in written.items() if key not in ("messages", "tools")}
            written = written["messages"]
        parts = written if isinstance(written, dict) else {}
        variables = Variables(fields.get("vars", {}) | values | parts, context.budget)
        is_chosen = layout.input and key_of(layout.input) == key_of(self._options.input_column or "")
        if self._options.template:
            whole = {"input": ""} | given | fields.get("vars", {}) | values | parts
            fields["input"] = Variables(whole, context.budget).fill(self._options.template)
        elif self._options.input_column and not is_chosen:
            fields["input"] = variables.take_input(context)
        elif parts:
            fields["input"] = self._input_of_object(parts, variables)
        elif isinstance(written, list):
            fields["input"] = read_messages(written)
        elif isinstance(written, str | bool):
            text = as_text(written)
            fields["input"] = text if layout.input == "input" else messages_in(text) or text
        if self._chooses_input and not is_chosen and layout.input and written is not None and not parts:
            variables.values[layout.input] = variable_text(written)
        if variables.values or "vars" in fields:
            fields["vars"] = variables.values

    def _input_of_object(self, parts: Fields, variables: Variables) -> Any:
        note = self._context.note
        if (name := one_of(parts, names.INPUTS)) is None:
            note(Message("An input with named fields is sent as JSON. A template can word it.", "input"))
            return variable_text(parts)
        for other in parts:
            if other != name:
                note(_variable_note(other))
        return variables.take(name)

    def _last_turn(self, fields: Fields, message: Fields) -> Any:
        if message.get("tool_calls"):
            fields |= expected_calls(message["tool_calls"])
            return None
        content = message.get("content")
        if isinstance(content, list):
            return "".join(variable_text(part["text"]) for part in content)
        return content

    def _add_choices(self, fields: Fields, choices: Any, expected: Any) -> Any:
        """Lists them under the question, as Inspect does. The target is their letters, or one's text."""
        if not (isinstance(choices, list) and len(choices) <= 26 and isinstance(fields.get("input"), str)):
            raise Invalid("choices must be a list of at most 26 texts, beside an input that is text.")
        lettered = dict(zip(ascii_uppercase, map(variable_text, choices), strict=False))
        fields["input"] += "\n\n" + "\n".join(f"{letter}) {text}" for letter, text in lettered.items())
        self._context.note(Message("The choices are listed under each question, by letter.", "choices"))
        targets = [variable_text(each) for each in as_list(expected)]
        if unknown := [each for each in targets if each not in lettered and each not in lettered.values()]:
            raise Invalid("“{target}” is neither a choice nor its letter.", target=clip(unknown[0], 60))
        if (self._options.grade or "reference") == "reference":
            targets = [f"{each}) {lettered[each]}" if each in lettered else each for each in targets]
        return ", ".join(targets) or None

    def _add_checks(self, fields: Fields, expected: Any, evaluators: list[Any], layout: _Layout) -> None:
        context, options = self._context, self._options
        checks = fields.setdefault("checks", [])
        for evaluator in evaluators:
            try:
                checks += evaluator_checks(evaluator, expected)
            except Unsupported as refusal:
                if not options.skip_unsupported:
                    raise
                context.skip(refusal)
                fields.setdefault("skipped_checks", []).append(clip(variable_text(evaluator), 200))
        if expected is not None:
            if isinstance(expected, dict) and len(expected) == 1 and key_of(*expected) in names.ANSWERS:
                (expected,) = expected.values()
            fields["expected"] = self._answers(expected)
        has_checks = any(map(fields.get, _CHECKS))
        if _is_given(fields.get("expected")):
            is_used = any(
                each.get("type") in OF_THE_EXPECTED and each.get("value") is None for each in checks
            )
            is_asked = options.grade or options.expected_column
            # Our own cases, and those with evaluators, say for themselves how they are graded.
            is_decided = has_checks and (layout.expected == "expected" or evaluators)
            if not is_used and (is_asked or not is_decided):
                if not is_asked and isinstance(expected, str) and _ASSERTION.match(expected):
                    raise Invalid(
                        "“{cell}” looks like a check. Name the column __expected, or choose a grade.",
                        cell=clip(expected, 60),
                    )
                is_object = isinstance(expected, dict) and options.grade == "equals"
                checks.append(equality(expected) if is_object else context.grade)
        elif not has_checks and "input" in fields:
            if options.rubric:
                checks.append(context.rubric)
            elif layout.expected or layout.metadata or evaluators or layout.input != "input":
                raise Unsupported("There is no expected answer and no check. Add one, or give a rubric.")

    def _answers(self, expected: Any) -> str | list[str]:
        if isinstance(expected, list) and not any(isinstance(each, dict | list) for each in expected):
            return [variable_text(each) for each in expected]
        text = variable_text(expected)
        # A worked solution, as in GSM8K, ends with its result.
        return text.rpartition("\n#### ")[2] if self._options.grade in ("equals", "contains") else text


def _is_ours(own: Fields) -> bool:
    """Whether it needs nothing but reading. An expected answer may still need its check."""
    return not ("expected" in own or "metadata" in own or isinstance(own.get("input"), dict))


def _is_our_field(key: str, value: Any) -> bool:
    """Other datasets use two of our names for labels of their own."""
    if key == "kind":
        return value in ("answer", "trajectory")
    return isinstance(value, dict) if key == "user" else key in _OURS


def _is_given(answers: str | list[str] | None) -> bool:
    return bool("".join(answers or "").strip())


def _ends_with_answer(fields: Fields) -> bool:
    messages = fields.get("input")
    return isinstance(messages, list) and is_chat(messages) and messages[-1]["role"] == "assistant"


def _variable_note(name: str) -> Message:
    return Message(
        "“{name}” is a variable: the agent sees it only if its prompt has {placeholder}.",
        "variable",
        name=name,
        placeholder="{{" + name + "}}",
    )


def _certain(value: Any) -> Any:
    if isinstance(value, Unreadable):
        raise value.refusal
    return value


def _structured(value: Any) -> Any:
    """A list or an object that a table holds as JSON, or as Python prints it."""
    if type(value) is str and value.startswith(("[", "{")):
        if not value.startswith("['"):
            with suppress(Invalid):
                return json_cell(value, "")
        if _PRINTED_TEXTS.fullmatch(value):
            with suppress(ValueError, SyntaxError):
                return [ast.literal_eval(q) if "\\" in q else q[1:-1] for q in _QUOTED.findall(value)]
    return value


def _alternatives(value: Any) -> Any:
    """SQuAD has the texts beside their positions."""
    value = _structured(value)
    return value["text"] if isinstance(value, dict) and isinstance(value.get("text"), list) else value


def _as_metadata(key: str, value: Any) -> Fields:
    if value is None or value == "":
        return {}
    if key_of(key) in names.METADATA and isinstance(value := _structured(value), dict):
        return dict(as_data(value))
    return {key: str(value) if isinstance(value, Unreadable) else as_data(value)}
