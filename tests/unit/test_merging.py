from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.merging import Clash, merge

DAYS = "Refund within {} days."
A, B, C, D = "Be polite.", DAYS.format(30), "Never name a competitor.", "Use the customer's language."


def merged(base, mine, theirs, choice="mine"):
    clashes = []
    return merge(base, mine, theirs, lambda clash: clashes.append(clash) or choice), clashes


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "result"),
    [
        ([A, B, C], [A, B, C, D], [A, DAYS.format(14)], [A, DAYS.format(14), D]),
        ([B, A], [DAYS.format(45), A], [B, A, C], [DAYS.format(45), A, C]),
        ([A, B, C], [C, B, A], [A, DAYS.format(14), C, D], [C, DAYS.format(14), A, D]),
        ([A], [A, C], [A, D], [A, D, C]),
        ([A], [C, A], [A, C], [C, A]),
        ([A, B], [B], [B, D], [B, D]),
        ([A, B, C], [A, C], [A, C, D], [A, C, D]),
        (
            {"team": "a", "old": "x"},
            {"team": "b"},
            {"team": "a", "old": "x", "n": "1"},
            {"team": "b", "n": "1"},
        ),
        ("a\n\nb", "A\n\nb\n\nmine", "a\n\nB\n\ntheirs", "A\n\nB\n\ntheirs\n\nmine"),
        ("a", "a\nb\nc", "a\nb", "a\nb\nc"),
        ("# A\na\n# B\n# C", "# A\na\nnew\n# B\n# C", "# A\na\n# C\n# B", "# A\na\nnew\n# C\n# B"),
        ("one\r\ntwo\r\nthree", "one\ntwo\nthree!", "one!\r\ntwo\r\nthree", "one!\r\ntwo\r\nthree!"),
        (
            [A, C],
            ["Do not bring up any rival or competitor."],
            [C],
            ["Do not bring up any rival or competitor."],
        ),
        ([{"n": 1}], [{"n": 1}, {"n": 2}], [], [{"n": 2}]),
    ],
)
def test_changes_to_different_things_are_all_kept(base, mine, theirs, result):
    assert merged(base, mine, theirs) == (result, [])


@pytest.mark.parametrize("mine", [DAYS.format(45), "A month and a half is the limit."])
@pytest.mark.parametrize("theirs", [DAYS.format(60), None])
def test_a_rewording_clashes_with_another_and_with_a_removal(mine, theirs):
    others = [theirs] if theirs else []
    sides = [A, B, C], [A, mine, C], [A, *others, C, D]
    assert merged(*sides) == ([A, mine, C, D], [Clash((), "item", B, mine, theirs)])
    assert merged(*sides, "theirs")[0] == [A, *others, C, D]
    assert merged(*sides, "both")[0] == [A, *others, mine, C, D]


def test_a_rule_that_was_moved_and_reworded_is_still_that_rule():
    assert merged([B, A, C], [A, C, DAYS.format(45)], [A, C])[1] == [
        Clash((), "item", B, DAYS.format(45), None)
    ]


@pytest.mark.parametrize("sides", [("", "a\nb", "c\nd"), ("a\nb", "", "a\nb\nc"), ("a\nb", "a\nb\nc", "")])
def test_texts_that_were_written_from_nothing_or_cleared_clash_whole(sides):
    assert merged(*sides) == (sides[1], [Clash((), "value", *sides)])


def test_two_new_orders_clash():
    result, [clash] = merged([A, B, C], [B, A, C], [A, C, B, D], "theirs")
    assert (result, clash.kind) == ([A, C, B, D], "order")


def test_a_clash_names_its_field_and_leaves_the_other_changes():
    base, mine = {"name": "a", "labels": {"k": "1"}}, {"name": "b", "labels": {"k": "2"}}
    assert merged(base, mine, {"name": "a", "labels": {}}, "theirs") == (
        {"name": "b", "labels": {}},
        [Clash(("labels", "k"), "value", "1", "2", None)],
    )


def rule(name, wording=""):
    """Unlike any rule of another name, and like any other wording of itself."""
    return sha256(str(name).encode()).hexdigest() + wording


@pytest.mark.parametrize(("count", "start"), [(2000, ""), (3, "A long shared beginning. " * 20)])
def test_the_right_rule_clashes_among_many_changed_or_alike_ones(count, start):
    base = [start + rule(n) for n in range(count)]
    mine, theirs = [each + " x" for each in base[1:]], [base[0], base[1] + " y", *base[2:]]
    assert merged(base, mine, theirs, "theirs") == (
        [theirs[1], *mine[1:]],
        [Clash((), "item", base[1], mine[0], theirs[1])],
    )


RULES = 6
fates = st.lists(st.sampled_from(["", "", None, " x", " y"]), min_size=RULES, max_size=RULES)


@st.composite
def sides(draw, who):
    """What became of each rule, the rules that were added, and the list that came of it."""
    fate, added = draw(fates), [rule((who, n)) for n in range(draw(st.integers(0, 2)))]
    items = [rule(n, wording) for n, wording in enumerate(fate) if wording is not None]
    if draw(st.booleans()):
        items = draw(st.permutations(items))
    for each in added:
        items.insert(draw(st.integers(0, len(items))), each)
    return fate, added, items


@settings(max_examples=300)
@given(sides("mine"), sides("theirs"), st.sampled_from([list, "\n".join]))
def test_no_change_is_lost_or_revived_without_a_clash(mine, theirs, shape):
    base = [rule(n) for n in range(RULES)]
    result, clashes = merged(*(shape([*items, "end"]) for items in (base, mine[2], theirs[2])))
    result = result if shape is list else result.split("\n")
    asked = {
        each for clash in clashes if clash.kind == "item" for each in (clash.base, clash.mine, clash.theirs)
    }
    expected = {*mine[1], *theirs[1], "end"}
    for n, (ours, other) in enumerate(zip(mine[0], theirs[0], strict=True)):
        if "" not in (ours, other) and ours != other:
            assert rule(n) in asked
        elif (wording := other if ours == "" else ours) is not None:
            expected.add(rule(n, wording))
    assert set(result) - asked == expected - asked
    assert len(result) == len(set(result))


@given(st.permutations(range(RULES)), fates)
def test_one_sides_order_stands_with_the_others_rewordings(order, fate):
    base, theirs = [rule(n) for n in range(RULES)], [rule(n, w) for n, w in enumerate(fate) if w is not None]
    expected = [rule(n, fate[n]) for n in order if fate[n] is not None]
    assert merged(base, [base[n] for n in order], theirs) == (expected, [])
    assert merged(base, theirs, [base[n] for n in order]) == (expected, [])
