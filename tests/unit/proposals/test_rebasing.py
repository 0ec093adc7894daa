import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.agents.versions import Snapshot, aligned
from domain.proposals.proposals import ProposedChange, candidate
from domain.proposals.rebasing import carried, change_digest

REFUND, POLITE, BRIEF = "Refund within 30 days.", "Be polite.", "Answer in one sentence."
LONGER, LONGEST = "Refund within 45 days.", "Refund within 60 days."


def agent(*constraints, **definition):
    return AgentFields(name="Agent", definition={"constraints": constraints, **definition})


def proposing(*constraints):
    return ProposedChange.of({"constraints": constraints})


def rebase(base, change, current):
    change, conflicts = carried(change, Snapshot.of(base), current)
    return candidate(current, change), conflicts


def test_a_reworded_rule_keeps_its_place():
    result = rebase(agent(REFUND, POLITE), proposing(LONGER, POLITE), agent(REFUND, POLITE, BRIEF))
    assert result == (agent(LONGER, POLITE, BRIEF), [])


def test_a_new_order_is_carried():
    result = rebase(agent(REFUND, POLITE), proposing(POLITE, REFUND), agent(LONGER, POLITE))
    assert result == (agent(POLITE, LONGER), [])


@pytest.mark.parametrize(("proposed", "current"), [(LONGER, None), (LONGER, LONGEST), (None, LONGEST)])
def test_a_rule_that_both_sides_changed_is_named(proposed, current):
    draft, [conflict] = rebase(
        agent(REFUND, POLITE), proposing(proposed or "", POLITE), agent(current or "", POLITE)
    )
    assert (conflict.field, conflict.proposed, conflict.current) == ("constraints", proposed, current)
    assert REFUND in conflict.explanation
    assert draft == agent(proposed or "", POLITE)


def test_hand_written_text_is_merged_by_line():
    base, current = agent(prompt_override="a\nb\nc"), agent(prompt_override="a\nb\nC")
    assert rebase(base, ProposedChange(prompt="A\nb\nc"), current) == (agent(prompt_override="A\nb\nC"), [])
    _, [conflict] = rebase(base, ProposedChange(prompt="a\nb\nother"), current)
    assert (conflict.base, conflict.proposed, conflict.current) == ("c", "other", "C")


@pytest.mark.parametrize(
    ("base", "change", "current", "said"),
    [
        (agent(), proposing(BRIEF), agent(prompt_override="Help."), "written by hand"),
        (agent(prompt_override="Help."), ProposedChange(prompt="Assist."), agent(), "compiled"),
        (agent(), proposing(BRIEF), agent(*map(str, range(100))), "limits"),
    ],
)
def test_what_the_agent_can_no_longer_take_is_a_conflict(base, change, current, said):
    draft, [conflict] = rebase(base, change, current)
    assert (draft, said in conflict.explanation) == (current, True)


def test_duplicates_are_known_whatever_their_base_and_spelling():
    first = change_digest(agent(POLITE), proposing(POLITE, BRIEF))
    assert first == change_digest(agent(REFUND), proposing("answer in  one sentence", REFUND))
    assert first != change_digest(agent(POLITE), proposing(BRIEF))
    assert change_digest(agent(), proposing(LONGER)) != change_digest(agent(), proposing(LONGEST))
    moves = [change_digest(agent(*"abcd"), proposing(*order)) for order in ("bcad", "bcda")]
    assert moves[0] != moves[1]
    assert moves[0] == change_digest(agent(*"aBcde"), proposing(*"Bcade"))


@given(*[st.lists(st.sampled_from("abcd"))] * 2)
def test_a_difference_gives_both_lists_back_so_a_new_order_shows(before, after):
    lines = aligned(before, after)
    assert [item for sign, item in lines if sign != "+"] == before
    assert [item for sign, item in lines if sign != "-"] == after
