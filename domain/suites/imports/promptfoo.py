"""promptfoo's tests as cases."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

from domain import limits
from domain.base import clip, digest
from domain.errors import Invalid
from domain.messages import Message, phrase
from domain.suites.cases import Case
from domain.suites.checks import Check, json_pointer
from domain.suites.imports import settings
from domain.suites.imports.assertions import checks_of, describe, members
from domain.suites.imports.context import Context, listing
from domain.suites.imports.named_files import OUTSIDE, contents, only_content, texts
from domain.suites.imports.nunjucks import Renderer
from domain.suites.imports.options import Unsupported, not_with
from domain.suites.imports.placeholders import Variables
from domain.suites.imports.prompts import Prompt, Prompts, with_affixes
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

TEST_KEYS = frozenset(
    """description vars assert options metadata threshold assertScoringFunction prompts
    provider providers providerOutput $ref""".split()  # noqa: SIM905
)
# promptfoo would ignore one of these, or a misspelling, and pass the test unchecked.
_MEANT_AS_CHECKS = frozenset(("vars", "assert", "assertions", "checks", "must_contain", "must_not_contain"))
# Older configurations have these beside `options`.
_LOOSE_OPTIONS = ("transform", "storeOutputAs")
_OPTIONS = {
    *("prefix", "suffix", "runSerially", "disableVarExpansion", "disableDefaultAsserts"),
    "disableConversationVar",
    # What depends on one of these is refused.
    *("transform", "postprocess", "transformVars", "rubricPrompt", "factuality", "storeOutputAs"),
}
_NODE_BYTES = 32
_NOT_SENT = phrase(
    "These variables are not in the input, so the agent gets them only if its own prompt names them: {names}."
)


def is_promptfoo_test(fields: Fields) -> bool:
    return "assert" in fields or "$ref" in fields


def is_promptfoo_config(fields: Fields) -> bool:
    return not fields.keys().isdisjoint(
        ("tests", "defaultTest", "prompts", "scenarios", "providers", "redteam")
    )


class _OfScenario(Fields):
    """The tests of one scenario are a conversation of their own."""

    def __init__(self, test: Fields, number: int) -> None:
        super().__init__(test)
        self.number = number


class Promptfoo:
    """Reads the tests of one file, with the defaults and references that they share."""

    def __init__(self, config: Fields, context: Context) -> None:
        self._config, self._context, self._options = config, context, context.options
        settings.check_configuration(config, context)
        self._names = Counter[str]()
        self._references: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._answers: frozenset[str] = frozenset()
        self._scenarios = 0
        self._has_tools = False
        for key in ("providers", "targets"):
            if key in config:
                self._has_tools |= settings.replace_providers(self._setting(key), key, context)
        self.prompts = Prompts(self._setting("prompts"), context)
        self._size = 0
        self._default = self._test(config.get("defaultTest"), "defaultTest")
        self._default_size = self._size
        self.conversations: dict[str, tuple[str, list[Fields]]] = {}
        """By id: where each starts, and its turns. `conversation` makes the case once all are read."""

    def _setting(self, key: str) -> Any:
        """It may hold a schema, whose references are its own."""
        with suppress(Invalid):
            return self._resolved(self._config.get(key), 0)
        return self._config.get(key)

    def tests(self) -> list[Any]:
        """Each is a test, or names a file of tests."""
        tests = list(as_list(self._config.get("tests")))
        for written in self._listed(self._config.get("scenarios")):
            scenario = as_mapping(written, "scenarios")
            settings.name_others(scenario, "scenarios", ("description", "config", "tests"), self._context)
            shared, own = (self._listed(scenario.get(key)) or [{}] for key in ("config", "tests"))
            check_size(len(tests) + len(shared) * len(own))
            for first in shared:
                self._scenarios += 1
                for second in own:
                    before = self._size
                    test = _merged(self._test(first, "config"), self._test(second, "test"))
                    tests.append(_OfScenario(test, self._scenarios))
                    self._context.budget.spend(self._size - before)
        # Without tests, promptfoo sends the prompt once.
        return tests or ([{}] if self._config.get("prompts") else [])

    def reserve(self, tests: int) -> None:
        """Counts the defaults that so many tests will each get."""
        self._context.budget.spend(self._default_size * tests)

    def cases(self, place: str, written: Fields, problems: list[Invalid]) -> Iterator[Case]:
        """One case for each combination of listed values. Faulty checks are added to `problems`."""
        own = self._test(written, "test")
        is_alone = _is_set(self._default["options"] | own["options"], "disableDefaultAsserts")
        test = _merged(self._default | {"assert": []} if is_alone else self._default, own)
        options, earlier = test["options"], self._answers
        if "storeOutputAs" in options and (name := str(options["storeOutputAs"])) not in earlier:
            self._context.budget.spend(_NODE_BYTES * len(earlier))
            self._answers |= {name}
        if "transformVars" in options:
            raise settings.unsupported("transformVars")
        has_tools = self._has_tools | self.prompts.has_tools | settings.has_tools(options, self._context)
        for key in ("provider", "providers", "providerOutput"):
            if key in test:
                given = None if key == "providerOutput" else test[key]
                has_tools |= settings.replace_providers(given, key, self._context)
        allowed = self.prompts.allowed(test.get("prompts"))
        prompt = self.prompts.choose(allowed, test)
        conversation = None if prompt else _conversation_of(test, allowed, written)
        for values in self._combinations(test):
            before, renderer = len(problems), Renderer(values, earlier, self._context)
            fields = self._checks(test, renderer, has_tools, problems)
            fields |= self._input(test, renderer, prompt, allowed)
            if len(problems) > before:
                return
            if fields.get("expected", "").strip():
                fields["checks"].append(self._context.grade)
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

    def _input(
        self, test: Fields, renderer: Renderer, prompt: Prompt | None, allowed: list[Prompt]
    ) -> Fields:
        variables = Variables(renderer.values, self._context.budget)
        fields: Fields = {"name": "", "vars": variables.values, "tags": self._tags(test["metadata"])}
        if self._options.expected_column:
            fields["expected"] = variables.values.pop(variables.require(self._options.expected_column))
        affixes = [str(test["options"].get(key, "")) for key in ("prefix", "suffix")]
        if prompt is None:
            fields["input"] = with_affixes(self.prompts.input_without(allowed, variables), renderer, *affixes)
        else:
            fields["input"] = prompt.input(renderer, *affixes)
            if prompt.adds_words:
                sent = [text for name, text in variables.values.items() if name in renderer.used]
                fields["name"] = _name_by(sent, fields["input"])
            elif len(prompt.names) == 1:
                variables.values.pop(next(iter(prompt.names)), None)
        # In promptfoo, a provider that is code gets them all.
        for name in variables.values:
            if name not in renderer.used and name not in variables.used:
                self._context.mention(_NOT_SENT, name)
        return fields

    def _tags(self, metadata: Fields) -> list[str]:
        tags = []
        for key, values in metadata.items():
            for value in as_list(values):
                if not isinstance(value, str):
                    settings.not_read(f"metadata.{key}", self._context)
                elif value:
                    tags.append(str(value) if key.lower() in ("tag", "tags") else f"{key}:{value}")
        return [clip(tag, limits.NAME_CHARACTERS) for tag in tags]

    def _case(self, fields: Fields) -> Case:
        if not fields["checks"]:
            if self._options.rubric:
                fields["checks"] = [self._context.rubric]
            elif skipped := fields["skipped_checks"]:
                raise Unsupported(
                    "No check of this test is supported: {checks}. A rubric could grade it instead.",
                    checks=listing([" ".join(each.split()) for each in skipped]),
                )
            else:
                raise Unsupported("The test has no assertion. Add one, or give a rubric.")
        return self._context.counted(Case.model_validate(fields | {"name": self._name(fields["name"])}))

    def _checks(self, test: Fields, renderer: Renderer, has_tools: bool, problems: list[Invalid]) -> Fields:
        checks: list[Check] = []
        skipped: list[str] = []
        for assertion, is_decisive in members(test["assert"], test.get("threshold"), self._context):
            kind = str(assertion.get("type"))
            try:
                found = checks_of(assertion, test, renderer, self._context)
                if not is_decisive:
                    raise not_with(kind, "threshold")
                if has_tools and any(each.type == "json" for each in found):
                    raise Unsupported(
                        "Beside tools, a check of JSON reads the tool call. Expect that under calls."
                    )
                checks += found
            except Invalid as refusal:
                if not (isinstance(refusal, Unsupported) and self._options.skip_unsupported):
                    problems.append(refusal)
                    continue
                needs = f" (with {refusal.values['setting']})" if "setting" in refusal.values else ""
                skipped.append(describe(assertion) + needs)
                self._context.skip(refusal)
        return {"checks": checks, "skipped_checks": skipped}

    def _combinations(self, test: Fields) -> Iterator[Fields]:
        expand = not _is_set(test["options"], "disableVarExpansion")
        choices = []
        for value in test["vars"].values():
            is_choice = expand and isinstance(value, list) and value and type(value[0]) is str
            choices.append([each for one in (value if is_choice else [value]) for each in self._loaded(one)])
        check_size(math.prod(map(len, choices)))
        return (dict(zip(test["vars"], chosen, strict=True)) for chosen in product(*choices))

    def _loaded(self, value: Any) -> list[Any]:
        """The value with its files read. A glob gives one value for each file."""
        if isinstance(value, dict):
            return [{key: self._one_loaded(item) for key, item in value.items()}]
        if isinstance(value, list):
            return [[self._one_loaded(item) for item in value]]
        return (
            texts(value, self._context) if isinstance(value, str) and value.startswith(OUTSIDE) else [value]
        )

    def _one_loaded(self, value: Any) -> Any:
        loaded = self._loaded(value)
        return loaded[0] if len(loaded) == 1 else loaded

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
        test = _given(self._resolved(written, 0), field)
        loose = {key: test.pop(key) for key in _LOOSE_OPTIONS if key in test}
        for key in sorted(test.keys() - TEST_KEYS):
            if key.startswith("__") or near_miss(key, _MEANT_AS_CHECKS):
                raise Invalid("{field}.{key} is unknown or not supported.", field=field, key=key)
            settings.not_read(f"{field}.{key}", self._context)
            del test[key]
        if isinstance(test.get("vars"), str | list):
            parts = [as_mapping(part, "vars") for part in self._resolved(self._listed(test["vars"]), 0)]
            test["vars"] = {name: value for part in parts for name, value in part.items()}
        for key in ("vars", "options", "metadata"):
            test[key] = as_mapping(test.get(key), key)
        test["options"] = _given(loose | test["options"], "options")
        settings.name_others(test["options"], "options", _OPTIONS, self._context)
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
            if not pointer.startswith("#"):
                raise settings.unsupported(f"$ref: {clip(pointer, 80)}")
            target = json_pointer(self._config, pointer)
            before = self._size
            self._references[pointer] = self._resolved(target, depth + 1), self._size - before
        target, size = self._references[pointer]
        self._size += size
        self._context.budget.spend(size)
        return target


def _name_by(values: list[str], given: Any) -> str:
    """Every input begins with the prompt's words, which would name them all alike."""
    words = " ".join(", ".join(each[:400] for each in sorted(values, key=len, reverse=True)).split())
    # The digest keeps a merge from replacing a case of another prompt.
    return words and f"{clip(words, 60)} #{digest(ascii(given))[:4]}"


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"$ref"}


def _given(written: Any, field: str) -> Fields:
    """An empty setting leaves the default in force."""
    return {key: value for key, value in as_mapping(written, field).items() if value not in (None, "")}


def _is_set(options: Fields, key: str) -> bool:
    return key in options and bool(as_data(options[key]))


def _merged(first: Fields, second: Fields) -> Fields:
    joined = {key: first[key] | second[key] for key in ("vars", "options", "metadata")}
    return first | second | joined | {"assert": first["assert"] + second["assert"]}


def _conversation_of(test: Fields, prompts: list[Prompt], written: Fields) -> Any:
    """promptfoo gives earlier turns only to a prompt that asks for them. With no prompt, an id is enough."""
    has_history = any(each.has_history for each in prompts)
    if (prompts and not has_history) or _is_set(test["options"], "disableConversationVar"):
        return None
    shared = f"\0{written.number}" if isinstance(written, _OfScenario) else ""
    return test["metadata"].get("conversationId", shared if has_history else None)
