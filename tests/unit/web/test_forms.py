import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import FormData

from api.web.differences import marked
from api.web.forms import agent_form, case_form, function_form
from api.web.forms.edits import Collision, as_seen, merged
from api.web.forms.posted import Form
from domain.agents.agents import AgentFields
from domain.agents.functions import Function
from domain.errors import Conflict
from domain.suites.cases import Case

values = st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from(["", "x", "y"])))
texts = st.text("ab <>&\n", max_size=40)


@given(values, values, values)
def test_a_save_overwrites_nobodys_change_unasked(seen, mine, theirs):
    form = Form(FormData(seen=as_seen(seen)))
    contested = {field for field in seen if len({seen[field], mine[field], theirs[field]}) == 3}
    if contested:
        with pytest.raises(Collision) as collision:
            merged(form, mine, theirs)
        assert {clash.path[0] for clash in collision.value.clashes.values()} == contested
    else:
        saved = theirs | merged(form, mine, theirs)
        for side in (mine, theirs):
            assert all(saved[field] == value for field, value in side.items() if value != seen[field])


def test_a_choice_does_not_cover_a_later_change():
    seen = as_seen({"a": "old"})
    with pytest.raises(Collision) as collision:
        merged(Form(FormData(seen=seen)), {"a": "mine"}, {"a": "theirs"})
    chosen = Form(FormData({"seen": seen} | dict.fromkeys(collision.value.clashes, "mine")))
    assert merged(chosen, {"a": "mine"}, {"a": "theirs"}) == {"a": "mine"}
    with pytest.raises(Collision):
        merged(chosen, {"a": "mine"}, {"a": "theirs, changed again"})


def changes(base, mine, theirs):
    return merged(Form(FormData(seen=as_seen(base))), mine, theirs)


def test_ticks_merge_one_by_one_but_two_removals_never_allow_every_tool():
    def values(**fields):
        return agent_form.shown(AgentFields(name="a", **fields))

    assert changes(values(skills=["a"]), values(skills=["b"]), values(skills=["c"])) == {"skills": {"b", "c"}}
    with pytest.raises(Collision):
        changes(values(tools=["a", "b"]), values(tools=["a"]), values(tools=["b"]))


def test_a_case_keeps_the_rows_of_both_and_the_line_ends_of_theirs():
    def case(name, phrase):
        return Case(
            input="?", must_contain=["x", phrase], vars={name: phrase}, mocks=[{"tool": name, "result": 1}]
        )

    base, mine, theirs = Case(input="?", must_contain=["x"]), case("mine", "m"), case("theirs", "a\r\nb")
    saved = case_form.edited(theirs, changes(*map(case_form.shown, (base, mine, theirs))))
    assert (saved.must_contain, saved.vars) == (["x", "a\r\nb", "m"], theirs.vars | mine.vars)
    assert saved.mocks == theirs.mocks + mine.mocks


@pytest.mark.parametrize("seen", ["", "a=0123456789ab", "[]"])
def test_a_form_without_its_base_is_refused(seen):
    with pytest.raises(Conflict, match="out of date"):
        merged(Form(FormData(seen=seen)), {"a": "mine"}, {"a": "theirs"})


@given(texts, texts, st.sampled_from([1, 100, 1000]))
def test_a_difference_holds_both_texts_whole(before, after, times):
    both = str(marked(before * times, after * times))
    for text, other in ((before, "ins"), (after, "del")):
        assert html.unescape(re.sub(rf"<{other}>[^<]*</{other}>|<[^>]+>", "", both)) == text * times


def test_words_added_to_a_line_leave_its_last_word_unmarked():
    assert marked("It is 5 euros.", "It is 5 euros. Call us.") == "It is 5 euros.<ins> Call us.</ins>"


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"type": ["string", "null"], "description": 1}}, "required": ["a"]},
        {"properties": {"a": {"type": "array", "items": {"type": "string"}, "maxItems": 2}}, "$defs": {}},
        {"properties": {"a": True}},
        {"properties": {}, "required": ["undeclared"]},
    ],
)
def test_an_edited_function_keeps_an_unusual_schema(schema):
    stored = [Function(name="f", parameters={"type": "object", **schema})]
    [row] = function_form.shown(stored)
    [edited] = function_form.edited([row._replace(description="New.")], stored)
    assert edited == stored[0].model_dump() | {"description": "New."}
