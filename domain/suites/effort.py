"""Whether a case's checks are sure to be quick on an answer, worked out without running them.

Effort is counted in steps of about 10 ns, such as one instruction of a pattern on one byte, at worst.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

import re2
from pydantic_core import from_json, to_json

from domain import limits
from domain.suites.cases import Case
from domain.suites.checks import OF_THE_EXPECTED, WORKER_CHECKS, schema_parts

_QUICK = 2_000_000
_TOO_MANY = _QUICK + 1
_STEPS_TO_FOLD_A_BYTE = 15
_STEPS_TO_COMPILE = 200
# Normalising sorts each run of combining marks in quadratic time. The next two become marks on the way, and
# the rest are dropped from between marks.
_RUN_OF_MARKS = re2.compile(r"[\pM\x{FF9E}\x{FF9F}\x{AD}\x{200B}\x{2060}\x{FEFF}]{8}")


def is_quick(case: Case, answer: str) -> bool:
    return _total(_steps(case, answer)) <= _QUICK


def _total(steps: Iterable[int]) -> int:
    """Stops at the limit, so that the estimate is quick too."""
    total = 0
    for total in accumulate(steps):
        if total > _QUICK:
            break
    return total


def _steps(case: Case, answer: str) -> Iterator[int]:
    yield (reading := _folding(answer))
    size = len(answer.encode()) + _STEPS_TO_COMPILE
    for phrase in (*case.must_contain, *case.must_not_contain):
        yield _folding(phrase) + size
    for check in (each for each in case.checks if each.type not in WORKER_CHECKS):
        yield reading
        if check.value is None and check.type in OF_THE_EXPECTED:
            yield from (_folding(text) + size for text in case.expected_answers)
        match check.type, check.value:
            case "json", dict(schema):
                yield len(source := to_json(schema)) * _STEPS_TO_FOLD_A_BYTE
                yield _schema_size(source) * size
            case "regex", str(pattern):
                yield _folding(pattern)
                yield _pattern_size(pattern, check.ignore_case) * size
            case _, str(text):
                yield _folding(text) + size
            case _, list(texts):
                yield from (_folding(text) + size for text in texts)


def _folding(text: str) -> int:
    steps = len(text.encode()) * _STEPS_TO_FOLD_A_BYTE
    return steps if steps > _QUICK or text.isascii() or not _RUN_OF_MARKS.search(text) else _TOO_MANY


@lru_cache(maxsize=256)
def _schema_size(source: bytes) -> int:
    def sizes() -> Iterator[int]:
        for part, visits in schema_parts(from_json(source)):
            yield 2 * visits * len(part)
            if isinstance(part, dict):
                by_name = part.get("patternProperties")
                patterns = [part.get("pattern"), *(by_name if isinstance(by_name, dict) else ())]
                yield from (visits * _pattern_size(each) for each in patterns if isinstance(each, str))

    return _total(size * _STEPS_TO_COMPILE for size in sizes()) // _STEPS_TO_COMPILE


@lru_cache(maxsize=1024)
def _pattern_size(source: str, ignore_case: bool = False) -> int:
    """By RE2, also for a schema, whose engine is of the same kind. With little memory it gives up early."""
    if len(source) > 500:
        return _TOO_MANY
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.max_mem = not ignore_case, False, 128 * limits.KIB
    try:
        return int(re2.compile(source, options).programsize) + len(source)
    except re2.error:
        return _TOO_MANY
