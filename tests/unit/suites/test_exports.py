import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.errors import Invalid
from domain.suites.cases import Case
from domain.suites.exports import MEDIA_TYPES, export_suite
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.reading import read_suite
from domain.suites.suites import prepare

AWKWARD = [
    *(
        "=1+1",
        "-",
        "@x",
        "'",
        '"',
        ",",
        ";",
        " ",
        "\t",
        "\n",
        "\r",
        "\x01",
        "\x85",
        "\u2028",
        "\ufeff",
        "\uffff",
    ),
    *("007", "1e3", "Yes", "null", "~", "<<", "#", ": ", "[", '["a"]', "{{q}}", "_x000D_", "x005F_", "#N/A"),
    *("<r>", "</r>", "input", "must_contain", "name", "file://x", "é", "я"),
]
pieces = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=4)
texts = st.lists(pieces, max_size=4).map("".join)
words = texts.filter(str.strip)
data = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e30, 1e30) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
checks = st.one_of(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["equals", "contains", "starts_with", "judge"]), "value": words},
        optional={"negate": st.booleans(), "ignore_case": st.booleans()},
    ),
    st.builds(dict, type=st.just("contains_any"), value=st.lists(words, min_size=1, max_size=2)),
    st.builds(dict, type=st.just("number"), value=st.floats(-1e9, 1e9), tolerance=st.floats(0, 9)),
    st.builds(dict, type=st.sampled_from(["max_cost", "max_latency_ms"]), value=st.integers(1, 99)),
    st.builds(dict, type=st.just("max_words"), value=st.integers(1, 99)),
    st.builds(dict, type=st.just("json"), value=st.none() | st.builds(dict, default=data)),
)
messages = st.builds(dict, role=st.sampled_from(["user", "assistant"]), content=words)
objects = st.dictionaries(texts, data, max_size=2)
tools = st.sampled_from(["a", "007", "true", "null"])
patterns = {"tool": tools, "arguments": objects}
called = st.builds(dict, name=texts, arguments=texts | objects)
tool_messages = st.builds(
    lambda id, function, content: [
        {"role": "user", "content": "Hi."},
        {"role": "assistant", "tool_calls": [{"id": id, "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": content},
    ],
    words,
    called,
    texts,
)
cases = st.builds(
    Case,
    name=texts,
    input=words | st.lists(messages, min_size=1, max_size=2),
    vars=st.dictionaries(words, texts, max_size=2),
    must_contain=st.lists(words, min_size=1, max_size=2),
    must_not_contain=st.lists(words, max_size=2),
    checks=st.lists(checks, max_size=2),
    tags=st.lists(words, max_size=2),
    expected=texts | st.lists(texts, max_size=2),
    rule=texts,
    metadata=objects,
    critical=st.booleans(),
    skipped_checks=st.lists(texts, max_size=2),
)
conversations = st.builds(
    Case,
    input=tool_messages,
    must_contain=st.just(["x"]),
    user=st.none()
    | st.builds(dict, turns=st.lists(words, min_size=1, max_size=2))
    | st.builds(dict, goal=words),
    functions=st.lists(st.builds(dict, name=tools, description=texts, parameters=objects), max_size=1),
    mocks=st.lists(
        st.builds(dict, **patterns, result=data) | st.builds(dict, **patterns, error=texts), max_size=2
    ),
    calls=st.none()
    | st.builds(
        dict, expect=st.lists(st.builds(dict, **patterns), max_size=1), only=st.lists(tools, max_size=1)
    ),
)


def export(suite, format):
    return export_suite([case.body for case in prepare(suite)], format)


@pytest.mark.parametrize("format", MEDIA_TYPES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(suite=st.lists(cases, min_size=1, max_size=3, unique_by=lambda case: case.name))
def test_an_export_imports_back_unchanged(format, suite):
    assert prepare(read_suite(export(suite, format), ImportOptions(format=format)).cases) == prepare(suite)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(conversations)
def test_a_conversation_imports_back_unchanged(case):
    for format in MEDIA_TYPES:
        read = read_suite(export([case], format), ImportOptions(format=format))
        assert prepare(read.cases) == prepare([case]), format


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_each_awkward_text_survives_in_each_field(format):
    suite = [Case(name="name", input="input", must_contain=["must_contain"])]
    assert read_suite(export(suite, format), ImportOptions(format=format)).cases == suite
    suite = [
        Case(name=text, input=text, must_contain=[text], tags=[text], vars={text: text})
        for text in AWKWARD
        if text.strip()
    ]
    assert read_suite(export(suite, format), ImportOptions(format=format)).cases == suite


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_expected_answers_keep_their_own_checks_and_json_stays_text(format):
    suite = [
        Case(
            name="a",
            input='[{"role": "user", "content": "Hi."}]',
            expected="007",
            checks=[{"type": "number"}],
        ),
        Case(name="b", input="b", expected=["x", "y"], checks=[{"type": "reference"}], rule="Be brief."),
        Case(name="c", input="c", expected="x", must_contain=["y"], metadata={"id": 1, "none": None}),
    ]
    assert read_suite(export(suite, format), ImportOptions(format=format)).cases == suite


def test_no_exported_cell_is_a_formula():
    suite = [Case(name=f"{sign}1", input=f"{sign}A1", must_contain=[f"{sign}A1"]) for sign in "=+-@"]
    rows = list(csv.reader(io.StringIO(export(suite, "csv").decode("utf-8-sig"))))
    assert {cell[0] for row in rows[1:] for cell in row if cell} == {'"', "["}
    sheet = openpyxl.load_workbook(io.BytesIO(export(suite, "xlsx"))).active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}


def test_text_too_long_for_an_xlsx_cell_is_refused_not_cut():
    with pytest.raises(Invalid, match="“long” does not fit"):
        export([Case(name="long", input="x" * 40_000, must_contain=["x"])], "xlsx")


def test_conversations_are_read_as_people_write_them():
    written = b"""
    - input: Hi.
      user: {turns: [007, 1.10, true]}
      functions: [lookup, {name: refund, parameters: {additionalProperties: false}}]
      mocks: {tool: lookup, arguments: {id: "17", n: 17, gone: null}, error: 404}
      calls: {expect: refund, only: , never: lookup}
    """
    expected = Case(
        input="Hi.",
        user={"turns": ["007", "1.10", "true"]},
        functions=[{"name": "lookup"}, {"name": "refund", "parameters": {"additionalProperties": False}}],
        mocks=[{"tool": "lookup", "arguments": {"id": "17", "n": 17, "gone": None}, "error": "404"}],
        calls={"expect": [{"tool": "refund"}], "never": ["lookup"]},
    )
    assert read_suite(written, ImportOptions(format="yaml")).cases == [expected]


def test_a_table_may_check_only_calls_and_have_a_variable_named_user():
    table = b'question,user,calls_json\nHi.,Ann,"{""never"": ""refund""}"'
    [case] = read_suite(table, ImportOptions(format="csv", input_column="question")).cases
    assert (case.vars, case.user, case.calls.never) == ({"user": "Ann"}, None, ["refund"])
