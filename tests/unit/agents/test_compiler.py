from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.agents.compiler import fill, placeholders
from domain.agents.definitions import (
    CAPABILITIES,
    TOOL_CAPABILITY,
    Bindings,
    Capabilities,
    effective_capabilities,
)
from domain.errors import Invalid

GOLDEN = {
    "role": {},
    "reviewer": {
        "definition": {
            "capabilities": {"modify_files": False},
            "constraints": ["Do not approve your own changes.", "Ask first before suggesting a rewrite."],
            "completion": ["Every changed file was read."],
        }
    },
    "restricted": {
        "sandbox_profile": "restricted",
        "definition": {"capabilities": {"knowledge": False, "read_files": False}},
    },
    "privileged": {"sandbox_profile": "privileged", "definition": {"completion": ["Тесты проходят."]}},
}
capabilities = st.builds(Capabilities, **dict.fromkeys(CAPABILITIES, st.booleans()))
bindings = st.builds(
    Bindings,
    sandbox_profile=st.sampled_from(["restricted", "standard", "privileged"]),
    tools=st.lists(st.sampled_from([*TOOL_CAPABILITY, "other"])),
)
texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


def agent(**fields):
    return AgentFields(name="Reviewer", description="Reviews pull requests.", **fields)


@pytest.mark.parametrize("name", GOLDEN)
def test_prompts_match_their_golden_files(name):
    golden = Path(__file__).with_name("prompts") / f"{name}.txt"
    assert agent(**GOLDEN[name]).prompt.text + "\n" == golden.read_text("utf-8")


@pytest.mark.parametrize(
    ("override", "legacy", "constraints", "source"),
    [
        ("Mine.", "Old.", ["A rule."], "override"),
        (" \n", "Old.", ["A rule."], "legacy"),
        ("", " ", ["A rule."], "definition"),
        ("", "", [" "], "role"),
    ],
)
def test_hand_written_text_comes_first(override, legacy, constraints, source):
    definition = {"prompt_override": override, "constraints": constraints}
    prompt = agent(system_prompt=legacy, definition=definition).prompt
    assert prompt.source == source
    assert {"override": "Mine.", "legacy": "Old.", "definition": "A rule."}.get(
        source, "Reviews"
    ) in prompt.text


@given(st.lists(texts, max_size=5))
def test_constraints_stand_word_for_word(constraints):
    fields = agent(definition={"constraints": constraints})
    assert all(f"\n- {rule}" in fields.prompt.text for rule in fields.definition.constraints)
    assert ("Constraints:" in fields.prompt.text) == bool(fields.definition.constraints)


@given(capabilities, bindings)
def test_bindings_only_ever_cut_intent_down(intent, bound):
    allowed = effective_capabilities(intent, bound)
    assert allowed & intent == allowed
    assert not allowed.network or bound.sandbox_profile == "privileged"
    assert not (allowed.modify_files or allowed.run_commands) or bound.sandbox_profile != "restricted"
    assert not (allowed.run_commands and bound.tools) or "run_command" in bound.tools


@given(texts)
def test_a_value_stays_text(value):
    filled = fill("{{a}} {{ b }} {{other}} {a}", ["a", "b"], {"a": value, "b": "{{a}}", "other": "x"})
    assert filled == value + " {{a}} {{other}} {a}"


def test_a_missing_variable_is_named():
    with pytest.raises(Invalid, match="city"):
        fill("Weather in {{city}}", ["city"], {})


def test_a_name_may_have_marks_but_other_braces_are_no_placeholders():
    assert placeholders('{{नाम}} {{ ชื่อ }} {{a_1}} {{who.name}} {{"a":1}}') == {"नाम", "ชื่อ", "a_1"}
