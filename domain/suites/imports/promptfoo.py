"""promptfoo's tests as cases."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

from domain import limits
from domain.base import clip
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import Check, json_pointer
from domain.suites.imports.assertions import checks_of, describe
from domain.suites.imports.context import Context
from domain.suites.imports.named_files import OUTSIDE, contents, only_content
from domain.suites.imports.options import Unsupported
from domain.suites.imports.placeholders import Variables, placeholders
from domain.suites.imports.prompts import Prompt
from domain.suites.imports.values import (
    FILE_NESTING,
    as_data,
    as_list,
    as_mapping,
    as_text,
    near_miss,
    too_deep,
)
from domain.suites.suites import check_size

Fields = dict[str, Any]

_OF_THE_MODEL = ("provider", "providers", "providerOutput")
_OF_THE_SCORE = ("threshold", "assertScoringFunction", "prompts")
# Older configurations have these beside `options`.
_LOOSE_OPTIONS = ("transform", "storeOutputAs")
_TEST_KEYS = {"description", "vars", "assert", "options", "metadata", *_OF_THE_MODEL, *_OF_THE_SCORE}
_PLAIN_OPTIONS = {
    *("prefix", "suffix", "provider", "runSerially", "disableVarExpansion", "disableDefaultAsserts"),
    # What depends on one of these is refused.
    *("transform", "postprocess", "rubricPrompt", "storeOutputAs"),
}
_NODE_BYTES = 32


def is_promptfoo_test(fields: Fields) -> bool:
    return "assert" in fields or "$ref" in fields


def is_promptfoo_config(fields: Fields) -> bool:
    return not fields.keys().isdisjoint(("tests", "defaultTest", "prompts", "scenarios"))


class _FromFile(str):
    """A file's text, in which braces mean nothing."""

    __slots__ = ()


class Promptfoo:
    """Reads the tests of one file, with the defaults and references that they share."""

    def __init__(self, config: Fields, context: Context) -> None:
        self._config, self._context, self._options = config, context, context.options
        self._has_tools = False
        for key in config:
            if key in ("extensions", "redteam"):
                refusal = Unsupported("The setting {setting} is not supported.", setting=key)
                if not self._options.skip_unsupported:
                    raise refusal
                context.note(refusal.message)
            elif key in ("providers", "targets"):
                context.note(Message("The agent takes the place of “{name}”.", "not_read", name=key))
                for provider in as_list(config[key]):
                    self._note_what_it_adds(provider)
            elif key == "derivedMetrics":
                context.note(Message("“{name}” was not read.", "not_read", name=key))
            elif key != "defaultTest" and near_miss(key, ("defaulttest",)):
                raise Invalid("The field {field} is unknown. Is it {meant}?", field=key, meant="defaultTest")
        self._prompt = Prompt(config.get("prompts"), context)
        self._names = Counter[str]()
        self._references: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._stored: set[str] = set()
        self._default = self._test(config.get("defaultTest"), "defaultTest")
        self._default_size = self._size
        self.conversations: dict[str, tuple[str, list[Fields]]] = {}
        """By id: where each starts, and its turns. `conversation` makes the case once all are read."""

    def _note_what_it_adds(self, provider: Any) -> None:
        fields, note = provider if isinstance(provider, dict) else {}, self._context.note
        config = fields.get("config")
        if isinstance(config, dict) and any(map(config.get, ("tools", "functions", "toolConfig"))):
            self._has_tools = True
            note(
                Message("A provider's tools were not read. Give them to the agent as functions.", "not_read")
            )
        if fields.get("transform"):
            note(Message("A provider's transform was not read, so checks see the whole answer.", "not_read"))

    def tests(self) -> list[Any]:
        """Each is a test, or names a file of tests."""
        tests = list(as_list(self._config.get("tests")))
        for written in self._listed(self._config.get("scenarios")):
            scenario = as_mapping(written, "scenarios")
            shared, own = (self._listed(scenario.get(key)) or [{}] for key in ("config", "tests"))
            check_size(len(tests) + len(shared) * len(own))
            for first, second in product(shared, own):
                before = self._size
                tests.append(_merged(self._test(first, "config"), self._test(second, "test")))
                self._context.budget.spend(self._size - before)
        # Without tests, promptfoo sends the prompt once.
        return tests or ([{}] if self._config.get("prompts") else [])

    def reserve(self, tests: int) -> None:
        """Counts the defaults that so many tests will each get."""
        self._context.budget.spend(self._default_size * tests)

    def cases(self, place: str, written: Fields, problems: list[Invalid]) -> Iterator[Case]:
        """One case for each combination of listed values. Faulty checks are added to `problems`."""
        own = self._test(written, "test")
        test = _merged(self._default, own)
        if "transformVars" in test["options"]:
            raise Unsupported("The setting {setting} is not supported.", setting="transformVars")
        self._refuse_stored_answers(test)
        for key in _OF_THE_MODEL:
            if key in test:
                self._context.note(Message("The agent takes the place of “{name}”.", "not_read", name=key))
        conversation = test["metadata"].get("conversationId", "" if self._prompt.has_history else None)
        for values in self._combinations(test):
            before = len(problems)
            fields = self._fields(test, Variables(self._filled(values), self._context.budget), problems)
            if len(problems) > before:
                return
            fields["name"] = own.get("description") or fields["name"]
            if conversation is None:
                yield self._case(fields)
            else:
                self._context.budget.spend(len(str(fields)))
                self.conversations.setdefault(str(conversation), (place, []))[1].append(fields)

    def conversation(self, turns: list[Fields]) -> Case:
        """Checks see only a conversation's last answer, so those of earlier turns are left out."""
        first, last = turns[0], turns[-1]
        if len(turns) == 1:
            return self._case(first)
        self._context.note(
            Message("The tests of one conversation are one case, checked on its last answer.", "conversation")
        )
        skipped = [
            f"turn {number}: {what}"
            for number, turn in enumerate(turns[:-1], 1)
            for what in (
                *("not-" * each.negate + describe(each.model_dump()) for each in turn["checks"]),
                *turn["skipped_checks"],
            )
        ]
        said = [turn["input"] for turn in turns[1:]]
        user = {"turns": [each if isinstance(each, str) else each[-1].get("content") for each in said]}
        skipped += last["skipped_checks"]
        opening = {key: first[key] for key in ("name", "input", "vars")}
        return self._case(last | opening | {"user": user, "skipped_checks": skipped})

    def _refuse_stored_answers(self, test: Fields) -> None:
        texts = [each for each in test["vars"].values() if isinstance(each, str)]
        used = [*self._prompt.names, *placeholders("\n".join(texts))] if self._stored else []
        earlier = [name for name in used if name in self._stored and name not in test["vars"]]
        if stores := test["options"].get("storeOutputAs"):
            self._stored.add(str(stores))
        if earlier:
            raise Unsupported(
                "“{name}” is an earlier test's answer, which a case cannot use.", name=earlier[0]
            )

    def _fields(self, test: Fields, variables: Variables, problems: list[Invalid]) -> Fields:
        checks, skipped = self._checks(test, variables, problems)
        fields: Fields = {"name": "", "checks": checks, "skipped_checks": skipped}
        if self._options.expected_column:
            fields["expected"] = variables.values.pop(variables.require(self._options.expected_column))
            if fields["expected"].strip():
                checks.append(self._context.grade)
        if self._prompt.adds_words(variables):
            # Every input begins with the prompt's words, which would name them all alike.
            fields["name"] = clip(" ".join(", ".join(v[:400] for v in variables.values.values()).split()), 60)
        prefix, suffix = (
            variables.fill(str(test["options"].get(key) or ""), Unsupported, self._kept)
            for key in ("prefix", "suffix")
        )
        given = self._prompt.input(variables)
        if isinstance(given, str):
            given = prefix + given + suffix
        elif prefix or suffix:
            raise Unsupported("A prefix or suffix cannot be put around a list of messages.")
        return fields | {"input": given, "vars": variables.values, "tags": _tags(test["metadata"])}

    def _case(self, fields: Fields) -> Case:
        if not fields["checks"]:
            if self._options.rubric:
                fields["checks"] = [self._context.rubric]
            elif skipped := fields["skipped_checks"]:
                raise Unsupported(
                    "No check of this test is supported: {checks}.", checks=clip("; ".join(skipped), 400)
                )
            else:
                raise Unsupported("The test has no assertion. Add one, or give a rubric.")
        return self._context.counted(Case.model_validate(fields | {"name": self._name(fields["name"])}))

    def _checks(
        self, test: Fields, variables: Variables, problems: list[Invalid]
    ) -> tuple[list[Check], list[str]]:
        checks: list[Check] = []
        skipped: list[str] = []

        def refuse(what: str, refusal: Invalid) -> None:
            if isinstance(refusal, Unsupported) and self._options.skip_unsupported:
                skipped.append(what)
            else:
                problems.append(refusal)

        settings = sorted(test["options"].keys() - _PLAIN_OPTIONS)
        for setting in settings + [key for key in _OF_THE_SCORE if test.get(key) is not None]:
            refuse(setting, Unsupported("The setting {setting} is not supported.", setting=setting))
        for assertion in _flattened(test["assert"]):
            try:
                found = checks_of(assertion, test["options"], variables, self._context)
                if self._has_tools and any(each.type == "json" for each in found):
                    raise Unsupported(
                        "Beside tools, a check of JSON reads the tool call. Expect that under calls."
                    )
                checks += found
            except Invalid as refusal:
                needs = f" (with {refusal.values['setting']})" if "setting" in refusal.values else ""
                refuse(describe(assertion) + needs, refusal)
        return checks, skipped

    def _combinations(self, test: Fields) -> Iterator[Fields]:
        expand = not as_data(test["options"].get("disableVarExpansion"))
        choices = []
        for value in test["vars"].values():
            is_choice = expand and isinstance(value, list) and value and isinstance(value[0], str)
            choices.append([each for one in (value if is_choice else [value]) for each in self._loaded(one)])
        check_size(math.prod(map(len, choices)))
        return (dict(zip(test["vars"], chosen, strict=True)) for chosen in product(*choices))

    def _loaded(self, value: Any) -> list[Any]:
        """The value with its files read. A glob gives one value for each file."""
        if isinstance(value, dict):
            return [{key: self._one_loaded(item) for key, item in value.items()}]
        if isinstance(value, list):
            return [[self._one_loaded(item) for item in value]]
        if not (isinstance(value, str) and value.startswith(OUTSIDE)):
            return [value]
        return [_FromFile(each) if isinstance(each, str) else each for each in contents(value, self._context)]

    def _one_loaded(self, value: Any) -> Any:
        loaded = self._loaded(value)
        return loaded[0] if len(loaded) == 1 else loaded

    def _filled(self, values: Fields) -> Fields:
        """A variable may use others, which are filled first."""
        waiting = {name: text for name, text in values.items() if type(text) is str and placeholders(text)}
        while waiting:
            variables = Variables(values, self._context.budget)
            ready = [name for name, text in waiting.items() if waiting.keys().isdisjoint(placeholders(text))]
            if not ready:
                raise Unsupported("The variable “{name}” refers to itself.", name=next(iter(waiting)))
            self._context.budget.spend(_NODE_BYTES * len(values))
            values = values | {
                name: variables.fill(waiting.pop(name), Unsupported, self._kept) for name in ready
            }
        return values

    def _kept(self, placeholder: str) -> str:
        self._context.note(
            Message("{placeholder} names no variable, and stays as text.", "kept", placeholder=placeholder)
        )
        return placeholder

    def _name(self, description: Any) -> str:
        """Descriptions may be long and may repeat; names may not."""
        name = stem = clip(str(as_text(description) or "").strip(), limits.NAME_CHARACTERS - 10)
        while name and name in self._names:
            self._names[stem] += 1
            name = f"{stem} ({self._names[stem]})"
        self._names[name] = 1
        return name

    def _listed(self, written: Any) -> list[Any]:
        """A list in which a text names a file with more of the list."""
        items = []
        for item in as_list(written):
            for part in contents(item, self._context) if isinstance(item, str) else [item]:
                items += as_list(part)
        return items

    def _test(self, written: Any, field: str) -> Fields:
        if isinstance(written, str):
            written = only_content(written, self._context)
        test = dict(as_mapping(self._resolved(written, 0), field))
        loose = {key: test.pop(key) for key in _LOOSE_OPTIONS if key in test}
        if unknown := sorted(test.keys() - _TEST_KEYS):
            raise Invalid("{field}.{key} is unknown or not supported.", field=field, key=unknown[0])
        if isinstance(test.get("vars"), str | list):
            parts = [as_mapping(part, "vars") for part in self._resolved(self._listed(test["vars"]), 0)]
            test["vars"] = {name: value for part in parts for name, value in part.items()}
        for key in ("vars", "options", "metadata"):
            test[key] = as_mapping(test.get(key), key)
        test["options"] = loose | test["options"]
        test["assert"] = self._listed(test.get("assert"))
        return test

    def _resolved(self, value: Any, depth: int) -> Any:
        """A copy with each `$ref` replaced by what it names, adding its size to `_size`."""
        if depth > FILE_NESTING:
            raise too_deep()
        self._size += len(value) if isinstance(value, str) else _NODE_BYTES
        if isinstance(value, list):
            return [self._resolved(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        # References in a JSON Schema point into that schema.
        schema = "value" if value.get("type") in ("is-json", "not-is-json") else None
        fields = {
            key: item if key == schema and not _is_reference(item) else self._resolved(item, depth + 1)
            for key, item in value.items()
        }
        if not isinstance(pointer := fields.pop("$ref", None), str):
            return fields
        target = self._target(pointer, depth)
        return target | fields if isinstance(target, dict) else target

    def _target(self, pointer: str, depth: int) -> Any:
        if pointer not in self._references:
            target = json_pointer(self._config, pointer)
            before = self._size
            self._references[pointer] = self._resolved(target, depth + 1), self._size - before
        target, size = self._references[pointer]
        self._size += size
        self._context.budget.spend(size)
        return target


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"$ref"}


def _flattened(assertions: list[Any], depth: int = 0) -> Iterator[Any]:
    """A set without a threshold passes when all of its members do, just as a case does."""
    if depth > limits.NESTING:
        raise too_deep()
    for each in assertions:
        if isinstance(each, list):
            yield from _flattened(each, depth + 1)
        elif isinstance(each, dict) and each.get("type") == "assert-set" and "threshold" not in each:
            yield from _flattened(as_list(each.get("assert")), depth + 1)
        else:
            yield each


def _merged(default: Fields, own: Fields) -> Fields:
    test = default | own | {key: default[key] | own[key] for key in ("vars", "options", "metadata")}
    if not as_data(test["options"].get("disableDefaultAsserts")):
        test["assert"] = default["assert"] + own["assert"]
    return test


def _tags(metadata: dict[str, Any]) -> list[str]:
    tags = [
        str(as_text(value)) if key.lower() in ("tag", "tags") else f"{key}:{as_text(value)}"
        for key, values in metadata.items()
        for value in as_list(values)
        if isinstance(value, str | bool) and value != ""
    ]
    return [clip(tag, limits.NAME_CHARACTERS) for tag in tags]
