import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.access.actors import UNNAMED
from domain.agents.compiler import fill
from domain.traffic import otlp
from domain.traffic.batches import Trace, assemble
from domain.traffic.recognition import Catalogue, KnownAgent
from tests.traffic import ASK, WHOLE, chat, conversation, request, said, span

ID = "a" * 32
SHOP, SYSTEM = "You help customers in {{city}}. Be brief.", "You help customers in Oslo. Be brief."
AGENTS = [
    ["shop", 1, True, [SHOP]],
    ["billing", 2, True, ["You explain bills.", "You explain bills kindly."]],
    *([name, 1, True, ["You are one of two."]] for name in ("twin-1", "twin-2")),
]


def batch_of(spans):
    arrived, _ = otlp.decode(json.dumps(request(spans)).encode(), otlp.JSON, False)
    return assemble(UNNAMED, [Trace("key", ID, arrived[ID])], {}, "revision", json.dumps(AGENTS))


def lines(spans, *fields):
    entries = json.loads(batch_of(spans).entries)[1:]
    return [tuple(each[name] for name in fields or ("role", "content")) for each in entries]


def best(prompts, system, live=1):
    return [each[1:3] for each in Catalogue([KnownAgent("a", live, True, prompts)]).matches(system)][:1]


@given(st.text(), st.text())
def test_a_prompt_is_recognised_whatever_its_variables_hold(city, name):
    prompt = "{{name}} is asking. You help customers in {{city}}"
    system = fill(prompt, [], {"city": city, "name": name})
    ((version, values),) = best([SHOP, prompt], system)
    assert (version, fill(prompt, [], values).strip()) == (2, system.strip())


@pytest.mark.parametrize(("live", "version"), [(1, 2), (2, 2), (3, 2), (4, 4)])
def test_of_versions_with_one_text_the_live_one_or_the_last_before_it_counts(live, version):
    assert best(["Other.", SHOP, "Other.", SHOP], SYSTEM, live) == [(version, {"city": "Oslo"})]


def test_paragraphs_may_follow_a_prompt_but_a_changed_one_is_not_recognised():
    assert best([SHOP], f"{SYSTEM}\n\nA skill.") == [(1, {"city": "Oslo"})]
    assert best([SHOP, f"{SHOP}\n\nA rule."], f"{SYSTEM}\n\nA rule.")[0][0] == 2
    assert best([SHOP, "{{anything}}"], f"{SYSTEM} And rude.") == []


def test_text_that_would_make_a_pattern_backtrack_takes_one_pass():
    assert best(["a " + "{{x}} a " * 50 + "{{y}}b{{z}}"], "a " * 200_000) == []


@given(st.permutations(conversation(SYSTEM, ID)))
def test_the_order_of_spans_does_not_matter(spans):
    assert lines(spans) == WHOLE


def test_a_result_comes_from_its_own_span_or_is_unknown():
    first, tool, *_ = conversation(SYSTEM, ID)
    assert lines([first, tool], "content", "status")[-1] == (WHOLE[2][1], "ok")
    assert lines([first, tool | {"status": {"code": 2}}], "status")[-1] == ("error",)
    assert lines([first], "tool", "status")[-1] == (ASK["name"], "unknown")


def test_a_shortened_history_and_a_retry_add_nothing_twice():
    yes, sure = said("user", "Yes."), said("assistant", "Sure?")
    spans = [
        span(ID, 2, chat(SYSTEM, [yes], "Sure?")),
        span(ID, 3, chat(SYSTEM, [sure, yes], None), error="Overloaded."),
        span(ID, 4, chat(SYSTEM, [sure, yes], "Done.")),
    ]
    assert [text for _, text in lines(spans)] == ["Yes.", "Sure?", "Yes.", "Done."]
    assert json.loads(batch_of(spans).runs)[0]["status"] == "completed"


def test_each_known_agent_gets_a_run_and_other_calls_are_left_out():
    hello = [said("user", "Hello.")]
    spans = [
        *conversation(SYSTEM, ID, root={"gen_ai.agent.id": "shop"}),
        span(ID, 5, chat("Is this polite?", hello, "Yes.")),
        span(ID, 6, chat("You explain bills.", hello, "Hi.")),
        span(ID, 7, chat("You explain bills.", hello, "Hi."), parent=6),
    ]
    runs = [
        (each["agent_id"], each["agent_version"], each["turns"]) for each in json.loads(batch_of(spans).runs)
    ]
    assert runs == [("shop", 1, 2), ("billing", 1, 1)]


@pytest.mark.parametrize(("stated", "version"), [("2", 2), (1, 1), ("9", None), ("²", None)])
def test_a_named_agent_needs_no_known_prompt(stated, version):
    spans = conversation("Else.", ID, root={"gen_ai.agent.id": "billing", "gen_ai.agent.version": stated})
    assert [each["agent_version"] for each in json.loads(batch_of(spans).runs)] == [version]


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([span(ID, 2, {}, parent=3), span(ID, 3, {}, parent=2)], "no_model_call"),
        ([span(ID, 2, {"gen_ai.operation.name": "chat"}, parent=2)], "no_system_message"),
        (conversation("You are one of two.", ID), "ambiguous_prompt"),
    ],
)
def test_why_a_trace_makes_no_run(spans, reason):
    assert [each["reason"] for each in json.loads(batch_of(spans).traces)] == [reason]


ANY_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["text", "tool", "tool_call", "tool_call_response", "a\0"]),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["role", "parts", "type", "content", "id", "arguments"]), inner)
    ),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(list(chat("", [], ""))[1:]), ANY_JSON))
def test_attributes_of_any_shape_make_a_run_that_can_be_stored(odd):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.agent.id": "shop"}
    batch = batch_of([span(ID, 1, attributes | {key: json.dumps(value) for key, value in odd.items()})])
    assert len(batch.run_ids) == 1
    assert not any("\0" in each["content"] for each in json.loads(batch.entries))
