"""Cases in Evaluable's own shape."""

from typing import Any

from domain.suites.imports.conversations import READERS, read_messages
from domain.suites.imports.placeholders import Variables
from domain.suites.imports.values import Budget, as_data, as_list, as_mapping, as_text

_TEXT_LISTS = ("must_contain", "must_not_contain", "tags", "skipped_checks")
_OF_DATA = ("json", "max_words", "number", "max_latency_ms", "max_cost")


def native_fields(written: dict[str, Any], budget: Budget) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in written.items():
        if value is None:
            continue
        if key in _TEXT_LISTS:
            fields[key] = [as_text(item) for item in as_list(value)]
        elif key == "checks":
            fields[key] = [_check(as_mapping(item, key)) for item in as_list(value)]
        elif key == "vars":
            fields[key] = Variables(as_mapping(value, key), budget).values
        elif key == "files":
            fields[key] = _files(value)
        elif key == "trajectory":
            fields[key] = _trajectory(as_mapping(value, key))
        elif key == "input" and isinstance(value, list):
            fields[key] = read_messages(value)
        elif key in READERS:
            fields[key] = READERS[key](value)
        else:
            fields[key] = as_text(value) if key in ("name", "input", "rule") else as_data(value)
    return fields


def _files(written: Any) -> dict[str, Any]:
    return {str(path): as_text(text) for path, text in as_mapping(written, "files").items()}


def _trajectory(written: dict[str, Any]) -> dict[str, Any]:
    trajectory: dict[str, Any] = as_data(written)
    if verify := as_mapping(written.get("verify"), "verify"):
        trajectory["verify"]["files"] = _files(verify.get("files"))
        if isinstance(verify.get("command"), list):
            trajectory["verify"]["command"] = [as_text(word) for word in verify["command"]]
    return trajectory


def _check(written: dict[str, Any]) -> dict[str, Any]:
    check: dict[str, Any] = as_data(written)
    value = written.get("value")
    if str(written.get("type")).strip().lower() not in _OF_DATA:
        check["value"] = [as_text(item) for item in value] if isinstance(value, list) else as_text(value)
    return check
