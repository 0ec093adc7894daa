"""Names for cases that have none and are merged into a suite."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from domain.base import digest, replace
from domain.suites.cases import Case
from domain.suites.checks import STORED
from domain.suites.suites import name_from_input


def _question(case: Case) -> str:
    return digest(case.input, sorted(case.vars.items()))


def named_for_merge(cases: Sequence[Case], existing: Sequence[str]) -> list[Case]:
    """A name is made from the start of the input, so two files may give one name to different questions.

    A case therefore takes the name of a stored one only if it asks the same, and otherwise a free name.
    """
    given = {case.name for case in cases}
    taken, earlier = set(given), defaultdict[str, deque[str]](deque)
    for body in existing:
        stored = Case.model_validate_json(body, context=STORED)
        taken.add(stored.name)
        if stored.name not in given and stored.name.startswith(name_from_input(stored)):
            earlier[_question(stored)].append(stored.name)
    uses = Counter[str]()

    def name_of(case: Case) -> str:
        if same := earlier.get(_question(case)):
            return same.popleft()
        name = stem = name_from_input(case)
        while name in taken:
            uses[stem] += 1
            name = f"{stem} ({uses[stem] + 1})"
        taken.add(name)
        return name

    return [case if case.name else replace(case, name=name_of(case)) for case in cases]
