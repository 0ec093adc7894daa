"""Applying a file of cases to a suite that people also edit elsewhere: a three-way merge by name."""

from typing import NamedTuple

from domain.suites.suites import SuiteChange

Named = dict[str, int]
"""Each case's name and id, in order."""


class AppliedSuite(SuiteChange):
    kept: int
    """Cases that were added or edited outside the file, and stay as they are."""
    kept_names: list[str]
    overwritten: int
    """Cases that were added or edited outside the file, and are now the file's."""
    overwritten_names: list[str]


class Merge(NamedTuple):
    ids: list[int]
    kept: list[str]
    overwritten: list[str]


def merge(file: Named, saved: Named, last_file: Named, *, prune: bool = False) -> Merge:
    """What was saved outside the file stays until the file changes the case of that name."""
    outside = {name: id_ for name, id_ in saved.items() if id_ not in (file.get(name), last_file.get(name))}
    kept = {name: id_ for name, id_ in outside.items() if not prune and file.get(name) == last_file.get(name)}
    overwritten = [name for name in outside if name in file and name not in kept]
    return Merge(list((file | kept).values()), list(kept), overwritten)
