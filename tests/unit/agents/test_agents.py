from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from domain.agents.agents import AgentEdit, AgentFields, id_from_name
from domain.agents.definitions import CAPABILITIES
from domain.agents.versions import Snapshot, needs_version, restoring
from domain.base import Slug

switches = st.dictionaries(st.sampled_from(CAPABILITIES), st.booleans())
rules = st.lists(st.sampled_from("abcdef"), unique=True)


def agent(**definition):
    return AgentFields(name="Agent", definition=definition)


@given(st.text())
def test_any_name_gives_a_usable_id(name):
    assert TypeAdapter(Slug).validate_python(id_from_name(name))


@given(switches, switches)
def test_an_edit_changes_only_the_capabilities_that_it_names(before, edit):
    changes = AgentEdit(definition={"capabilities": edit}).changes()
    assert agent(capabilities=before).edited(changes) == agent(capabilities=before | edit)


@given(rules)
def test_blanks_and_defaults_are_no_change(constraints):
    padded = agent(constraints=["", *(f" {rule}\n" for rule in constraints)], capabilities={"network": True})
    assert not needs_version(Snapshot.of(agent(constraints=constraints)), Snapshot.of(padded))


@given(switches, switches, rules)
def test_a_restore_keeps_the_capabilities_of_today(then, today, constraints):
    restored = restoring(
        Snapshot.of(agent(capabilities=then, constraints=constraints)), agent(capabilities=today)
    )
    assert restored == agent(capabilities=today, constraints=constraints)
