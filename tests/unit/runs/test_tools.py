import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.agents.definitions import CAPABILITIES, TOOL_CAPABILITY, Bindings, Capabilities
from domain.errors import Invalid
from domain.runs.tools import (
    Grant,
    RunCommand,
    Tool,
    ToolResult,
    builtin_tools,
    mcp_tool_name,
    parse_arguments,
)

quick = settings(derandomize=True, max_examples=60, deadline=None)
grants = st.builds(
    Grant.of,
    st.builds(Capabilities, **{name: st.booleans() for name in CAPABILITIES}),
    st.builds(
        Bindings,
        sandbox_profile=st.sampled_from(["restricted", "standard", "privileged"]),
        tools=st.lists(st.sampled_from(list(TOOL_CAPABILITY))),
    ),
)


def offered(grant):
    return {name for name, tool in builtin_tools().items() if not grant.denial(tool)}


@pytest.mark.parametrize(
    ("capability", "lost"),
    [
        ("read_files", {"read_file", "list_files", "edit_file"}),
        ("modify_files", {"write_file", "edit_file"}),
        ("run_commands", {"run_command"}),
        ("network", {"fetch_url"}),
        ("delegation", {"delegate"}),
        ("skills", set()),
    ],
)
def test_a_switch_takes_its_tools_away(capability, lost):
    intent = Capabilities(**{"delegation": True, capability: False})
    assert set(TOOL_CAPABILITY) - offered(Grant.of(intent, Bindings(sandbox_profile="privileged"))) == lost


def test_an_allow_list_leaves_only_what_it_names():
    bindings = Bindings(tools=["read_file", "fetch_url", "wiki__search", "mail__send"], mcp_servers=["wiki"])
    grant = Grant.of(Capabilities(), bindings)
    assert offered(grant) == {"read_file"}
    remote = [
        Tool(name=name, description="", parameters={}, server=name[:4])
        for name in ("wiki__search", "wiki__delete", "mail__send")
    ]
    assert [tool.name for tool in remote if not grant.denial(tool)] == ["wiki__search"]


@quick
@given(grants, grants)
def test_grants_combine_to_what_both_allow(one, other):
    assert offered(one & other) == offered(one) & offered(other)


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"command": "ls"}', '{"command": []}', '{"command": ["\\u0000"]}']
)
def test_malformed_arguments_are_refused(text):
    with pytest.raises(Invalid):
        parse_arguments(RunCommand, text)


@quick
@given(st.text(min_size=1), st.text(min_size=1))
def test_mcp_tool_names_suit_providers_and_shadow_no_builtin(server, tool):
    name = mcp_tool_name(server, tool)
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
    assert name not in TOOL_CAPABILITY


def test_mcp_tool_names_stay_distinct():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b"), ("a", "b.c"), ("a", "b_c")]
    assert len({mcp_tool_name(*pair) for pair in pairs}) == len(pairs)


def test_a_result_is_made_storable_and_bounded():
    content = ToolResult(content="a\x00" * 100_000).bounded().content
    assert content.startswith("a\ufffd")
    assert len(content) < 33_000
