import difflib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.diffs import Matcher, unified

pieces = st.lists(st.sampled_from(["a", "b", "c", "", "long line"]), max_size=30)


def kept_and_rebuilt(before, after):
    opcodes = Matcher(before, after).get_opcodes()
    kept = sum(end - start for kind, start, end, _, _ in opcodes if kind == "equal")
    parts = (before[a:b] if kind == "equal" else after[c:d] for kind, a, b, c, d in opcodes)
    return kept, [piece for part in parts for piece in part]


@given(pieces, pieces)
def test_the_edits_give_the_new_text_and_keep_no_less_than_difflib(before, after):
    kept, rebuilt = kept_and_rebuilt(before, after)
    assert rebuilt == after
    blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
    assert kept >= sum(each.size for each in blocks)


@given(*[st.sets(st.integers(0, 40)).map(lambda numbers: [str(n) for n in sorted(numbers)])] * 2)
def test_the_format_is_difflibs(before, after):
    expected = difflib.unified_diff(before, after, "before", "after", lineterm="")
    assert list(unified("\n".join(before), "\n".join(after))) == list(expected)


@pytest.mark.parametrize("size", [15_000, 30_000])
def test_long_texts_whose_lines_repeat_keep_every_unchanged_line(size):
    before = [str(n) for n in random.Random(1).choices(range(150), k=size)]
    after = [line if n % 10 else "changed" for n, line in enumerate(before)]
    assert kept_and_rebuilt(before, after) == (size * 9 // 10, after)
