"""promptfoo's tests as cases."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

from domain import limits
from domain.base import clip
from domain.errors import Invalid
from domain.suites.cases import Case
from domain.suites.checks import Check, json_pointer
from domain.suites.imports.assertions import OUTSIDE, checks_of, describe
from domain.suites.imports.options import ImportOptions, Unsupported
from domain.suites.imports.placeholders import Variables
from domain.suites.imports.values import (
    FILE_NESTING,
    Budget,
    as_data,
    as_list,
    as_mapping,
    as_text,
    near_miss,
    too_deep,
)
from domain.suites.suites import check_size

_TEST_KEYS = {"description", "vars", "assert", "options", "metadata", "threshold"}
_PLAIN_OPTIONS = {
    "prefix",
    "suffix",
    "provider",
    "runSerially",
    "disableVarExpansion",
    "disableDefaultAsserts",
}
_NODE_BYTES = 32


def is_promptfoo_test(fields: dict[str, Any]) -> bool:
    return "assert" in fields or "$ref" in fields


class Promptfoo:
    """Reads the tests of one file, with the defaults and references that they share."""

    def __init__(self, config: dict[str, Any], options: ImportOptions, budget: Budget) -> None:
        for key in config:
            if key in ("scenarios", "extensions", "redteam"):
                raise Invalid("{field} is not supported. List the tests themselves.", field=key)
            if key != "defaultTest" and near_miss(key, ("defaulttest",)):
                raise Invalid("The field {field} is unknown. Is it {meant}?", field=key, meant="defaultTest")
        self._config, self._options, self._budget = config, options, budget
        self._names = Counter[str]()
        self._references: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._default = self._test(config.get("defaultTest"), "defaultTest")
        budget.spend(self._size * len(as_list(config.get("tests"))))

    def cases(self, written: dict[str, Any], problems: list[Invalid]) -> Iterator[Case]:
        """One case for each combination of listed values. Faulty checks are added to `problems`."""
        own, default = self._test(written, "test"), self._default
        test = default | own | {key: default[key] | own[key] for key in ("vars", "options", "metadata")}
        if not as_data(test["options"].get("disableDefaultAsserts")):
            test["assert"] = default["assert"] + own["assert"]
        for values in _combinations(test):
            variables = Variables(values, self._budget)
            for value in variables.values.values():
                if value.startswith(OUTSIDE):
                    raise Invalid(
                        "{path} is outside this file, and is never read or run.", path=clip(value, 80)
                    )
            before = len(problems)
            checks, skipped = self._checks(test, variables, problems)
            prefix, suffix = (str(test["options"].get(key) or "") for key in ("prefix", "suffix"))
            text = prefix + variables.take_input(self._options) + suffix
            if len(problems) > before:
                return
            if skipped and not checks:
                raise Invalid("No check of this test is supported. Add one that is, or remove the test.")
            if not checks:
                raise Invalid("The test has no assertion.")
            yield Case(
                name=self._name(own.get("description")),
                input=text,
                vars=variables.values,
                checks=checks,
                tags=_tags(test["metadata"]),
                skipped_checks=skipped,
            )

    def _checks(
        self, test: dict[str, Any], variables: Variables, problems: list[Invalid]
    ) -> tuple[list[Check], list[str]]:
        checks: list[Check] = []
        skipped: list[str] = []

        def refuse(what: str, refusal: Invalid) -> None:
            if isinstance(refusal, Unsupported) and self._options.skip_unsupported:
                skipped.append(what)
            else:
                problems.append(refusal)

        settings = sorted(test["options"].keys() - _PLAIN_OPTIONS)
        for setting in settings + ["threshold"] * (test.get("threshold") is not None):
            refuse(setting, Unsupported("The setting {setting} is not supported.", setting=setting))
        for assertion in _flattened(test["assert"]):
            try:
                checks += checks_of(assertion, variables)
            except Invalid as refusal:
                refuse(describe(assertion), refusal)
        return checks, skipped

    def _name(self, description: Any) -> str:
        """Descriptions may be long and may repeat; names may not."""
        name = stem = clip(str(as_text(description) or "").strip(), limits.NAME_CHARACTERS - 10)
        while name and name in self._names:
            self._names[stem] += 1
            name = f"{stem} ({self._names[stem]})"
        self._names[name] = 1
        return name

    def _test(self, written: Any, field: str) -> dict[str, Any]:
        test = dict(as_mapping(self._resolved(written, 0), field))
        if unknown := sorted(test.keys() - _TEST_KEYS):
            raise Invalid("{field}.{key} is unknown or not supported.", field=field, key=unknown[0])
        for key in ("vars", "options", "metadata"):
            test[key] = as_mapping(test.get(key), key)
        test["assert"] = as_list(test.get("assert"))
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
        self._budget.spend(size)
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


def _combinations(test: dict[str, Any]) -> Iterator[dict[str, Any]]:
    expand = not as_data(test["options"].get("disableVarExpansion"))
    choices = [
        value if expand and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in test["vars"].values()
    ]
    check_size(math.prod(map(len, choices)))
    return (dict(zip(test["vars"], chosen, strict=True)) for chosen in product(*choices))


def _tags(metadata: dict[str, Any]) -> list[str]:
    tags = [
        str(as_text(value)) if key in ("tag", "tags") else f"{key}:{as_text(value)}"
        for key, values in metadata.items()
        for value in as_list(values)
        if isinstance(value, str | bool) and value != ""
    ]
    return [clip(tag, limits.NAME_CHARACTERS) for tag in tags]
