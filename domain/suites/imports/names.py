"""What datasets call their fields. Names are compared without case, spaces or underscores."""

from collections.abc import Collection
from functools import lru_cache

from domain.errors import Invalid
from domain.suites.imports.values import plain_name


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    return plain_name(name[:100]).replace("_", "")


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(key_of, names.split()))


INPUTS = _keys(
    "input inputs user_input question query prompt instruction problem messages user_message вопрос запрос"
)
EXPECTED = _keys(
    """expected expected_output expected_answer expected_response expected_result ideal ideal_answer target
    reference reference_answer ground_truth ground_truths correct_answer golden_answer preferred_output
    ожидаемый_ответ правильный_ответ эталон"""
)
ANSWERS = _keys("answer answers output outputs completion response ответ")
"""Beside one of `EXPECTED`, these hold what some model once answered."""
ALTERNATIVES = _keys("ground_truths answers")
"""These hold a list even in a table. Under another name, a cell like a list may be the answer itself."""
IDS = _keys("id case_id test_id")
CONTEXTS = _keys("context contexts retrieval_context retrieved_contexts reference_contexts")
METADATA = _keys("metadata additional_metadata")
COLUMNS = (
    *("name", "name_json", "input", "input_json", "expected", "expected_json"),
    *("must_contain", "must_not_contain", "checks"),
    # With a suffix, because a table may well have a variable named `user`.
    *("user_json", "functions_json", "mocks_json", "calls_json"),
    *("vars", "critical", "tags", "rule", "rule_json", "metadata_json", "skipped_checks"),
)
"""Those of our own tables, in the order of an export."""


def one_of(names: Collection[str], known: Collection[str]) -> str | None:
    found = [name for name in names if key_of(name) in known]
    if len(found) > 1:
        raise Invalid(
            "“{first}” and “{second}” could mean the same. Name the input column and the expected column, "
            "or give a template.",
            first=found[0],
            second=found[1],
        )
    return found[0] if found else None
