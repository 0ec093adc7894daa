import pytest

from domain.errors import Invalid
from domain.runs.transcripts import NewEntry
from domain.suites.users import UserReply


def steps(answer, *, is_first):
    earlier = (
        [] if is_first else [NewEntry(role="assistant", content="Yes?"), NewEntry(role="user", content="Hi.")]
    )
    return [*earlier, NewEntry(role="assistant", content=answer)]


@pytest.mark.parametrize(
    ("answer", "is_first", "message", "goal", "is_sent"),
    [
        ("Tell me the order's number.", True, "It is 17.", "met", True),
        ("I cannot help.", True, "A pity.", "given_up", True),
        ("Refunded.", True, "", "met", False),
        ("Shall I?", False, "Yes.", "met", True),
        ("Refunded.", False, "And when?", "met", True),
        ("Refunded.", False, "One more.", "open", True),
        ("Refunded.", False, "Thanks.", "met", False),
        ("Which order?", False, "", "given_up", False),
        ("It is not due. Is there anything else I can do?", True, "No.", "given_up", True),
        ("Готово. Могу помочь чем-нибудь ещё?", True, "", "met", False),
        ("Refunded. Anything else?", False, "No, thanks.", "met", False),
        ("A refund, or anything else?", False, "A refund.", "met", True),
        ("要退款吗？", False, "是的。", "met", True),
    ],
)
def test_the_agent_hears_what_it_waits_for(answer, is_first, message, goal, is_sent):
    sent = UserReply(message=message, goal=goal).to_send(steps(answer, is_first=is_first))
    assert sent == (message if is_sent else None)


@pytest.mark.parametrize(
    ("message", "goal", "cause"),
    [
        ("", "met", "gave up"),
        ("Never mind.", "given_up", "gave up"),
        ("Which order?", "open", "left its role"),
        ("Assistant: it is 17.", "open", "left its role"),
    ],
)
def test_a_user_that_would_fail_a_good_agent_is_an_error(message, goal, cause):
    with pytest.raises(Invalid, match=cause):
        UserReply(message=message, goal=goal).to_send(steps("Which order?", is_first=True))


def test_repeating_a_statement_is_leaving_the_role_and_confirming_a_question_is_not():
    said = UserReply(message="I found an order with the id '12' and its total was $49.")
    with pytest.raises(Invalid, match="left its role"):
        said.to_send(steps('I found an order with the ID "12" and its total was $49.', is_first=True))
    said = UserReply(message="That is a table for two on Friday at eight.")
    assert said.to_send(steps("That is a table for two on Friday at eight?", is_first=True))
