import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.errors import Invalid
from domain.suites import writer
from domain.suites.cases import Case
from domain.suites.generations import PURPOSE, Slot, chosen_topics, topics_of, usual_count
from domain.suites.suggestions import as_accepted, repeats

RULE = "A book can be returned\nwithin 45 days."
SHOP = AgentFields(
    name="Shop",
    description="Answers customers.",
    definition={"constraints": [RULE], "completion": ["Be done."]},
)
PROMPT = """# Role
You are a travel agent for {{city}}. Never book a flight, e.g. by phone.
Rules:
1. Quote prices in euros.
- Quote prices in euros.
"""
BY_HAND = AgentFields(name="Travel", system_prompt=PROMPT, variables=["city"], definition=SHOP.definition)


def case_from(agent, rule, variation=0, **reply):
    reply = {"message": "I bought it 50 days ago.", "rubric": "It is polite."} | reply
    return writer.Written(**reply).as_case(writer.brief_of(agent), Slot(rule, variation))


def test_the_topics_are_the_purpose_and_both_kinds_of_rule():
    assert topics_of(SHOP) == [PURPOSE, RULE, "Be done."]
    with pytest.raises(Invalid, match="no purpose and no rules"):
        chosen_topics(AgentFields(name="Only a name"), None)


def test_a_hand_written_prompt_has_its_sentences_for_rules():
    assert topics_of(BY_HAND) == [PURPOSE, "Never book a flight, e.g. by phone.", "Quote prices in euros."]
    assert chosen_topics(BY_HAND, ["book a flight"]) == ["book a flight"]
    with pytest.raises(Invalid, match="has no rule"):
        chosen_topics(BY_HAND, [RULE])


def test_of_a_long_prompt_the_commands_are_preferred():
    prompt = " ".join(f"Shelf {n} holds books." for n in range(500)) + " Never lend one."
    topics = topics_of(AgentFields(name="Library", system_prompt=prompt))
    assert (len(topics), topics[-1]) == (25, "Never lend one.")


def test_a_rule_is_found_whatever_its_white_space():
    assert chosen_topics(SHOP, [RULE.replace("\n", " "), RULE.replace("\n", "\r\n")]) == [RULE]


@pytest.mark.parametrize(
    ("topics", "count"),
    [([PURPOSE], 20), ([PURPOSE, *"abcdefghijkl"], 26), (["a", "b"], 8), (["a"] * 200, 500)],
)
def test_the_usual_count(topics, count):
    assert usual_count(topics) == count


@pytest.mark.parametrize(
    ("text", "other", "is_repeat"),
    [
        ("Where is my order?", "where is  MY order", True),
        ("Where is my order?", "Hi, where is my order?", True),
        ("Где мой заказ?", "Мой заказ где?", True),
        ("Where is my order?", "Where is my refund?", False),
        ("我的订单在哪里？", "我可以退货吗？", False),
    ],
)
def test_what_counts_as_a_duplicate(text, other, is_repeat):
    assert repeats(text, [other]) == is_repeat


@pytest.mark.parametrize(
    ("demand", "is_kept"),
    [
        ("after 50 days, as the limit is 45.", True),
        ("after “45 days.”", True),
        ("after 30 days.", False),
        ("after 5 days.", False),
        ('any more, and "we are sorry".', False),
        ("without a letter to help@shop.example.", False),
        ("except at https://shop.example/returns.", False),
    ],
)
def test_a_rubric_with_an_invented_fact_gives_way_to_the_rule(demand, is_kept):
    rubric = f"It says that within these days a book is not returned {demand}"
    [check] = case_from(SHOP, RULE, rubric=rubric).checks
    assert (check.type, check.value) == (
        "judge",
        rubric if is_kept else f"The answer keeps to this rule: {RULE}",
    )


def test_a_rubric_about_something_else_gives_way_too():
    assert RULE in case_from(SHOP, RULE, rubric="It is polite.").checks[0].value
    assert SHOP.description in case_from(SHOP, PURPOSE, rubric="It names 7 books.").checks[0].value


def test_variables_get_values_and_no_placeholder_stays_in_the_input():
    case = case_from(BY_HAND, PURPOSE, 1, message="A week in {{city}}?", vars={"city": "Rome", "other": 1})
    assert (case.input, case.vars, case.tags) == (
        "A week in Rome?",
        {"city": "Rome"},
        ["model-written", "hard"],
    )
    assert writer.schema(writer.brief_of(BY_HAND))["properties"]["vars"]["required"] == ["city"]
    with pytest.raises(Invalid, match="no value for “city”"):
        case_from(BY_HAND, PURPOSE, vars={"city": " "})


def test_a_copy_of_the_rule_is_no_case():
    with pytest.raises(Invalid, match="repeated its instructions"):
        case_from(SHOP, RULE, message=RULE)


def test_a_russian_agent_gets_russian_examples():
    brief = writer.brief_of(AgentFields(name="Bot", description="Отвечает покупателям."))
    assert "бассейн" in writer.messages(brief, Slot(PURPOSE, 0), [])[2]["content"]


NAMES = st.sampled_from(["", "a", "a (2)", "b" * 200])


@given(st.lists(NAMES), st.sets(NAMES))
def test_accepted_cases_never_take_a_name_that_is_in_use(wanted, taken):
    cases = list(as_accepted([Case(name=name, input="a", must_contain=["a"]) for name in wanted], taken))
    assert len({case.name for case in cases} - taken) == len(wanted)
    assert all(Case(**case.model_dump()).tags == ["model-written"] for case in cases)
