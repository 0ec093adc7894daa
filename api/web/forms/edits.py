"""Merges a form with a record that someone else may have changed since the form was shown.

The form carries the values that it was shown with in its hidden field `seen`, and they are the merge's base.
"""

from collections import Counter
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from api.web.forms.posted import Form, Values, as_json, as_submitted
from domain.base import digest
from domain.errors import Conflict
from domain.merging import Choice, Clash, Settle, merge

_CHOICES: dict[str, Choice] = {"theirs": "theirs", "both": "both"}


class Collision(Exception):
    def __init__(self, clashes: dict[str, Clash]) -> None:
        self.clashes = clashes
        """By the name of their radio buttons."""


def as_seen(values: Values) -> str:
    return as_json(as_submitted(values))


def seen(form: Form) -> Values:
    with suppress(ValueError):
        if isinstance(values := from_json(form.text("seen")), dict):
            return values
    raise Conflict("This page is out of date. Copy what you typed, and reload it.", code="stale_form")


def touched(form: Form, values: Values) -> Values:
    """Those that differ from what the form was shown with."""
    base = seen(form)
    return {field: value for field, value in values.items() if as_submitted(value) != base.get(field)}


def merged(form: Form, mine: Values, theirs: Values) -> Values:
    """The fields of `theirs` that must change, and to what. The user must have settled every clash."""
    clashes: dict[str, Clash] = {}
    repeats = Counter[str]()

    def as_chosen(clash: Clash) -> Choice:
        # The name holds their value, so a newer edit of theirs asks again.
        about = digest(clash.path, clash.kind, clash.base, clash.theirs)
        repeats[about] += 1
        name = f"keep.{about}.{repeats[about]}"
        clashes[name] = clash
        return _CHOICES.get(form.text(name), "mine")

    changes = combined(seen(form), mine, theirs, as_chosen)
    if not all(map(form.text, clashes)):
        raise Collision(clashes)
    return changes


def combined(base: Values, mine: Values, theirs: Values, settle: Settle) -> Values:
    """A list merges by item, a dict by key, a set by member and a text by line. A tuple is one value."""
    changes = {}
    for field, value in mine.items():
        current = theirs.get(field, base.get(field))
        sides = [as_submitted(side) for side in (base.get(field), value, current)]
        if isinstance(value, tuple):
            sides = [tuple(side) if isinstance(side, list) else side for side in sides]
        was, ours, other = sides
        if (outcome := merge(was, ours, other, settle, (field,))) != other:
            changes[field] = _as_given(outcome, value, current)
    return changes


def _as_given(outcome: Any, mine: Any, theirs: Any) -> Any:
    """Undoes `as_submitted`. What stays of theirs stays exactly, with its line ends."""
    match mine:
        case set():
            return set(outcome)
        case list():
            given = {as_json(as_submitted(item)): item for item in [*mine, *(theirs or ())]}
            return [given[as_json(item)] for item in outcome]
        case dict():
            kept = {
                key: text for key, text in (theirs or {}).items() if outcome.get(key) == as_submitted(text)
            }
            return outcome | kept
    return mine if outcome == as_submitted(mine) else outcome
