"""Other tools' datasets, in the shapes that those tools write."""

import json

import pytest

from domain.suites.cases import Case
from tests.unit.suites.test_imports import checks, problems, read

ASKED = "Capital of Peru?"
USER = {"role": "user", "content": ASKED}
LIMA = {"role": "assistant", "content": "Lima"}


def one(record, **options):
    (case,) = read(json.dumps(record), "json", **options).cases
    return case


@pytest.mark.parametrize(
    "record",
    [
        {"question": ASKED, "answer": "Lima"},
        {"input": ASKED, "expected": "Lima"},
        {"input": [USER], "ideal": "Lima"},
        {"item": {"input": ASKED, "ground_truth": "Lima"}},
        {"prompt": ASKED, "completion": "Lima"},
        {"messages": [USER, LIMA | {"weight": 1}]},
        {"input": {"messages": [USER]}, "preferred_output": [LIMA], "non_preferred_output": []},
        {"id": 7, "input": ASKED, "target": "Lima", "metadata": {"topic": "maps"}},
        {"data": [{"input": {"question": ASKED}, "expectedOutput": {"answer": "Lima"}, "status": "ACTIVE"}]},
        [{"input": ASKED, "actual_output": "Cusco", "expected_output": "Lima", "source_file": None}],
        {"user_input": [{"type": "human", "content": ASKED}], "response": "Cusco", "reference": "Lima"},
        {"question": ASKED, "answer": "Cusco", "ground_truth": "Lima", "contexts": []},
        {"name": "maps", "cases": [{"inputs": ASKED, "expected_output": "Lima", "evaluators": []}]},
    ],
)
def test_each_shape_gives_a_case_with_its_expected_answer(record):
    case = one(record)
    assert (case.question, case.expected, checks(case)) == (ASKED, "Lima", [{"type": "reference"}])


@pytest.mark.parametrize("header", ["question,answer", "Question;Expected answer", "Вопрос\tОтвет"])
def test_a_table_of_questions_and_answers_says_how_it_was_read(header):
    separator = next(each for each in ",;\t" if each in header)
    reading = read(f"{header}\n{ASKED}{separator}Lima\n", "csv")
    assert reading.cases == [Case(input=ASKED, expected="Lima", checks=[{"type": "reference"}])]
    question, answer = header.split(separator)
    assert reading.notes == [
        f"The input is “{question}”.",
        f"The expected answer is “{answer}”.",
        "The judge compares each answer with the expected one.",
    ]


def test_other_columns_are_named_and_graded_by_options():
    table = "Title\nask,lang,want\nHi,fr,Salut\n"
    (case,) = read(table, "csv", input_column="ask", expected_column="Want", grade="contains").cases
    assert (case.input, case.expected, case.vars) == ("Hi", "Salut", {"lang": "fr"})
    assert checks(case) == [{"type": "contains", "ignore_case": True}]
    assert "only: ask, lang, want" in problems(table, "csv", input_column="ask", expected_column="x")[0]
    case = one({"text": "Hi", "target": "fr", "answer": "Salut"}, template="{{text}} in {{target}}")
    assert (case.input, case.expected) == ("Hi in fr", "Salut")


def test_beside_checks_a_chosen_input_leaves_every_other_column_a_variable():
    (case,) = read("q,id,answer,rule,must_contain\nHi,a,b,c,x\n", "csv", input_column="q").cases
    assert case == Case(input="Hi", vars={"id": "a", "answer": "b", "rule": "c"}, must_contain=["x"])


def test_an_empty_expected_answer_is_not_taken_from_what_a_model_answered():
    assert "no expected answer" in problems("question,answer,ground_truth\na,b,\n", "csv")[0]
    assert "no expected answer" in problems("user_input,response\na,b\n", "csv")[0]


def test_a_rubric_grades_only_what_has_no_check():
    graded, judged = read("question,answer\na,b\nc,\n", "csv", rubric="Is kind.").cases
    assert (checks(graded), checks(judged)) == (
        [{"type": "reference"}],
        [{"type": "judge", "value": "Is kind."}],
    )
    assert read("Question\na\n", "csv", rubric="Is kind.").cases[0].input == "a"


def test_a_worked_solution_is_whole_for_the_judge_and_its_result_for_a_match():
    record = {"question": "What is 6 times 7?", "answer": "6*7=42\n#### 42"}
    assert (one(record).expected, one(record, grade="equals").expected) == (record["answer"], "42")


def test_alternatives_ids_contexts_and_the_rest_are_kept():
    case = one({"id": "a1", "input": ASKED, "ideal": ["Lima", 1.10], "context": ["x", "y"], "level": 2})
    assert (case.name, case.expected) == ("a1", ["Lima", "1.1"])
    assert (case.vars, case.metadata) == ({"context": "x\n\ny"}, {"level": 2})
    (case,) = read("user_input,reference_contexts,reference\na,\"['b', 'c']\",d\n", "csv").cases
    assert case.vars == {"reference_contexts": "b\n\nc"}


def test_an_input_with_named_fields_is_json_unless_a_template_words_it():
    record = {"input": {"country": "Peru"}, "expectedOutput": "Lima"}
    assert one(record).input == '{"country":"Peru"}'
    assert one(record, template="Capital of {{country}}?").input == ASKED


def test_an_archived_item_is_left_out_and_listed():
    reading = read("input,expectedOutput,status\na,b,ACTIVE\nc,d,ARCHIVED\n", "csv")
    assert (len(reading.cases), reading.notes[-1]) == (1, "Left out, row 3: It is archived.")


def test_choices_are_listed_and_an_index_is_not_guessed():
    record = {"input": ASKED, "choices": ["Cusco", "Lima"], "target": "B"}
    assert (one(record).input, one(record).expected) == (f"{ASKED}\n\nA) Cusco\nB) Lima", "B) Lima")
    assert one(record, grade="equals").expected == "B"
    assert "neither a choice" in problems(json.dumps(record | {"target": 1}), "json")[0]


def test_a_last_turn_that_calls_a_tool_is_an_expected_call():
    call = {"id": "c1", "type": "function", "function": {"name": "atlas", "arguments": '{"land": "Peru"}'}}
    tools = [{"type": "function", "function": {"name": "atlas", "strict": True}}]
    case = one({"messages": [USER, {"role": "assistant", "tool_calls": [call]}], "tools": tools})
    assert (case.question, case.functions[0].name, case.checks) == (ASKED, "atlas", [])
    assert case.calls.expect[0].arguments == {"land": "Peru"}


def test_a_history_may_hold_a_tool_result_or_be_json_in_a_cell():
    call = {"id": "c1", "type": "function", "function": {"name": "atlas", "arguments": "{}"}}
    asked = {"role": "assistant", "content": None, "tool_calls": [call]}
    history = [USER, asked, {"role": "tool", "tool_call_id": "c1", "content": "Lima"}]
    case = one({"input": history, "must_contain": ["Lima"]})
    assert [message.role for message in case.input] == ["user", "assistant", "tool"]
    cell = json.dumps(history).replace('"', '""')
    assert read(f'input,must_contain\n"{cell}",Lima\n', "csv").cases == [case]


def test_evaluators_become_checks_or_are_listed():
    dataset = """
    cases:
      - inputs: a
        expected_output: Lima
        evaluators: [{Contains: {value: li, case_sensitive: false}}, {LLMJudge: Is brief.}, Custom]
    evaluators: [EqualsExpected, {IsInstance: str}, {MaxDuration: 1.5}]
    """
    assert "Custom is not supported" in problems(dataset, "yaml")[0]
    (case,) = read(dataset, "yaml", skip_unsupported=True).cases
    assert (case.expected, case.skipped_checks) == ("Lima", ["Custom"])
    assert checks(case) == [
        {"type": "equals"},
        {"type": "max_latency_ms", "value": 1500},
        {"type": "contains", "value": "li", "ignore_case": True},
        {"type": "judge", "value": "Is brief."},
    ]


@pytest.mark.parametrize(
    "cell", ['["Lima", "It\'s Lima"]', "['Lima', \"It's Lima\"]", "['Lima'\n 'It\\'s Lima']"]
)
def test_a_cell_of_several_answers_is_a_list_however_it_is_printed(cell):
    quoted = cell.replace('"', '""')
    (case,) = read(f'question,ground_truths,contexts\nq,"{quoted}","{quoted}"', "csv").cases
    assert (case.expected, case.vars) == (["Lima", "It's Lima"], {"contexts": "Lima\n\nIt's Lima"})
    assert read(f'question,answer\nq,"{quoted}"', "csv").cases[0].expected == cell


def test_squads_answers_are_their_texts():
    answers = {"text": ["Lima", "in Lima"], "answer_start": [3, 0]}
    assert one({"question": ASKED, "answers": answers}).expected == ["Lima", "in Lima"]


def test_a_second_list_of_records_is_named():
    records = [{"question": ASKED, "answer": "Lima"}]
    assert "“test” was not read." in read(json.dumps({"data": records, "test": records}), "json").notes


def test_a_column_named_critical_is_a_variable_where_the_input_is_chosen():
    (case,) = read("part,critical,must_contain\nvalve,yes,x", "csv", template="{{part}}: {{critical}}").cases
    assert (case.input, case.critical) == ("valve: yes", False)


def test_a_datasets_own_user_and_kind_are_metadata():
    labels = {"user": "u-17", "kind": "easy"}
    assert one({"question": ASKED, "answer": "Lima"} | labels).metadata == labels
