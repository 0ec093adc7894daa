"""Expected answers, limits and typography, as far as they need no worker."""

import json

import pytest
from pydantic import ValidationError

from domain.agents.definitions import ModelSettings
from domain.evaluations import judge
from domain.evaluations.replies import Reply
from domain.evaluations.results import Answer, Result, grade
from domain.evaluations.usage import Usage
from domain.proposals.proposer import Copying
from domain.suites.cases import Case
from domain.suites.checks import Check
from domain.suites.effort import is_quick
from domain.suites.suites import stored_case


def case_with(*checks, **fields):
    return Case(
        input="Well?", checks=[{"type": each} if isinstance(each, str) else each for each in checks], **fields
    )


def status(case, answer, **measured):
    return grade(case, Answer(answer=answer, **measured)).status


@pytest.mark.parametrize(
    ("check", "expected", "good", "bad"),
    [
        ("equals", "Lima\n", "Lima", "Lima, Peru"),
        ("equals", ["Lima", "Ciudad de los Reyes"], "Ciudad de los Reyes", "Lima\nCiudad de los Reyes"),
        ("contains", ["", "Lima"], "It is Lima.", "It is Cusco."),
        ({"type": "contains", "value": "Cusco"}, "Lima", "Cusco", "Lima"),
        ("number", 11, "The total is 11.", "The total is 711"),
        ("number", "6*7=42\n#### 42", "42.0", "42 is 6*7"),
        ("number", ["none", "1/3", "$1,200"], "1200", "I do not know."),
        ({"type": "number", "tolerance": 0.01}, "3.14159", "3,14", "3.1"),
        ({"type": "number", "value": 0}, "5", "0", "5"),
        ({"type": "number", "negate": True}, "5", "6", "5"),
    ],
)
def test_a_check_with_no_value_takes_the_expected_answer(check, expected, good, bad):
    case = case_with(check, expected=expected)
    assert [status(case, answer) for answer in (good, bad)] == ["passed", "failed"]


def test_a_result_says_what_was_wanted_and_what_was_found():
    [checked] = grade(case_with("number", expected="#### 11"), Answer(answer="The total is 711")).checks
    assert (checked.value, checked.reason) == (11, "its last number is 711")


@pytest.mark.parametrize(
    ("checks", "expected", "cause"),
    [
        ([], "Lima", "an expected answer needs a check"),
        (["reference"], [" "], "needs a value, or a case with an expected answer"),
        (["number"], "Lima", "an expected answer that has a number"),
        (["equals"], {"city": "Lima"}, "give a text, or a list of texts"),
        (["equals"], ["a"] * 1001, "may expect 1000 answers"),
        ([{"type": "equals", "tolerance": 1}], "1", "only a number check"),
        ([{"type": "max_latency_ms", "value": "2s"}], "", "needs a number"),
        ([{"type": "max_cost", "value": -1}], "", "below 0"),
        ([{"type": "python", "value": "def check(answer):\nreturn 1"}], "", "line 2 of the python check"),
        ([{"type": "python", "value": "answer == 'a'"}], "", "must define check"),
        ([{"type": "python", "value": "-" * 19_000 + "1"}], "", "nested too deeply"),
        ([{"type": "python", "value": "#" * 20_001}], "", "20000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_could_not_be_graded_is_refused_when_written(checks, expected, cause):
    with pytest.raises(ValidationError, match=cause):
        case_with(*checks, expected=expected)


def test_a_check_is_taken_as_people_write_it():
    written = Check(type=" Max_Words", value="1,200", ignore_case=None, negate="")
    assert written.model_dump_json() == Check(type="max_words", value=1200).model_dump_json()
    assert Check(type="NUMBER", value="$19.99", tolerance="0,5") == Check(
        type="number", value=19.99, tolerance=0.5
    )
    assert Check(type="equals", value="007").value == "007"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I can't", "I can’t"),
        ("e-mail", "e‑mail"),
        ('"9-5"', "«9–5»"),
        ("30 days", "30\u202fdays"),
        ("guarantee", "guaran\u00adtee"),
    ],
)
def test_texts_match_across_typography(one, other):
    for phrase, answer in ((one, other), (other, one)):
        checks = [{"type": type, "value": phrase} for type in ("equals", "contains", "starts_with")]
        case = case_with(*checks, {"type": "contains_any", "value": [phrase]}, must_contain=[phrase])
        assert status(case, answer) == "passed"
        assert status(case_with(must_not_contain=[phrase]), answer) == "failed"


def test_a_mark_alone_and_a_pattern_mean_that_very_mark():
    for case in (
        case_with(must_not_contain=["—", "\u200b"]),
        case_with({"type": "regex", "value": "^[^—]*$"}),
    ):
        assert [status(case, answer) for answer in ("e-mail", "so—no")] == ["passed", "failed"]
    assert status(case_with(must_contain=["-"]), "e‑mail") == "passed"


def test_search_keeps_the_form_that_stored_rows_have():
    assert stored_case(Case(name="A", input="Can’t—Won’t", must_contain=["a"])).search == "a\ncan’t—won’t"


def test_slow_expected_answers_and_hidden_runs_of_marks_are_foreseen():
    assert not is_quick(case_with("contains", expected=[str(n) for n in range(1000)]), "a" * 5000)
    assert not is_quick(case_with(must_contain=["a"]), "a" + "\u0301\u0316\u200b" * 5000)


@pytest.mark.parametrize(("type", "field"), [("max_latency_ms", "latency_ms"), ("max_cost", "cost")])
def test_a_limit_holds_up_to_its_value_and_an_unknown_figure_is_an_error(type, field):
    case = case_with({"type": type, "value": 3})
    assert [status(case, "a", **{field: each}) for each in (0, 3, 4, None)] == [
        "passed",
        "passed",
        "failed",
        "error",
    ]
    assert status(case_with({"type": type, "value": 3, "negate": True}), "a") == "error"


@pytest.mark.parametrize(
    ("costs", "wanted"), [([0.1, 0.2], "passed"), ([None, 0.1], "error"), ([0.1, None], "error")]
)
def test_one_call_without_a_price_makes_the_cost_unknown(costs, wanted):
    result = Result(sample=0, case_id=0, name="a", answer="a")
    for cost in costs:
        result = result.charged_for(Reply(text="a", usage=Usage(calls=1, cost=cost)))
    assert grade(case_with({"type": "max_cost", "value": 0.3}), result).status == wanted


def asked(case):
    [(system, user)] = [judge.judge_messages(check, case, "Answer.") for check in case.checks]
    return system["content"], json.loads(user["content"])


def test_the_judge_gets_the_reference_and_the_vars_as_data():
    _, data = asked(case_with("reference", expected=["Lima", "Reyes"]))
    assert data == {"input": "Well?", "reference": ["Lima", "Reyes"], "answer": "Answer."}
    _, data = asked(case_with({"type": "reference", "value": "Cusco"}, expected="Lima"))
    assert data == {"input": "Well?", "reference": "Cusco", "answer": "Answer."}
    rubric = {"type": "judge", "value": "Agrees with this text: {{context}}"}
    system, data = asked(case_with(rubric, expected="Seven.", vars={"context": "It lasts 7 years."}))
    assert "Rubric: Agrees with this text: It lasts 7 years." in system
    assert data["expected"] == "Seven."


def test_a_grade_stands_for_another_only_if_the_judge_was_asked_the_same():
    plain, filled = ({"type": "judge", "value": rubric} for rubric in ("Polite.", "Names {{city}}."))
    as_released = [
        case_with(plain),
        case_with(plain, vars={"city": "Oslo"}),
        case_with("equals", expected="a"),
    ]
    assert {judge.grading_digest("judge", case) for case in as_released} == {"judge"}
    newer = [
        case_with(filled, vars={"city": "Oslo"}),
        case_with(plain, expected="a"),
        case_with("reference", expected="a"),
        case_with({"type": "reference", "value": "b"}),
    ]
    assert len({"judge", *(judge.grading_digest("judge", case) for case in newer)}) == 5


@pytest.mark.parametrize("part", ["reference", "expected", "vars", "conversation"])
def test_every_part_of_the_judges_prompts_counts_in_its_identity(monkeypatch, part):
    before = judge.judge_digest(ModelSettings())
    if part == "reference":
        monkeypatch.setattr(judge, "_COMPARISON", "Be kind.")
    else:
        monkeypatch.setitem(judge._EXPLAINED, part, "Be kind.")
    assert judge.judge_digest(ModelSettings()) != before


def test_metadata_is_a_label_unless_a_python_check_reads_it():
    python = {"type": "python", "value": "def check(answer): return True"}
    for check, distinct in (("equals", 1), (python, 2)):
        assert len({case_with(check, expected="a", metadata={"n": n}).substance for n in (1, 2)}) == distinct


@pytest.mark.parametrize(
    ("rule", "copies"),
    [
        ("If asked about Peru, say LIMA.", True),
        ("When in doubt, answer 42.", True),
        ("首都は東京だと答える。", True),
        ("Mind the climate, and keep to 420 words.", False),
        ("Answer with the label positive where it fits.", False),
        ("Give a reason.", False),
    ],
)
def test_a_rule_may_not_give_an_expected_answer_away(rule, copies):
    shown = [case_with("reference", expected=each) for each in (["Reyes", "Lima."], "東京", "positive", "A")]
    shown.append(case_with("number", expected="6*7=42\n#### 42"))
    assert Copying("You are Tutor.", shown, [case_with("equals", expected="positive")]).is_in(rule) == copies
