from starlette.datastructures import FormData

from api.web.forms import case_form
from api.web.forms.posted import Form
from domain.suites.cases import Case
from domain.suites.checks import Check


def saved(*fields):
    form = Form(FormData([("input.role", "user"), ("input", "Well?"), *fields]))
    return case_form.edited(None, case_form.typed(form))


def check(kind, value, tolerance=""):
    cells = {".sense": "must", ".type": kind, ".case": "exact", "": value, ".tolerance": tolerance}
    return [(f"checks{name}", text) for name, text in cells.items()]


def test_enter_ends_a_phrase_and_a_comma_ends_a_tag():
    case = saved(
        ("must_not_contain", "guarantee\r\n"),
        ("must_not_contain", "yes, sure\r\npromise"),
        ("tags", "gifts, billing"),
        *check("contains", "sorry\r\n"),
    )
    assert (case.must_not_contain, case.tags) == (["guarantee", "yes, sure", "promise"], ["gifts", "billing"])
    assert case.checks[0].value == "sorry"


def test_a_quotation_has_its_own_box():
    case = Case(input="Where?", checks=[{"type": "judge", "value": "Unlike this.\n[quotation]\nToo curt."}])
    [(*row, quotation)] = case_form.shown(case)["checks"]
    assert (row[2], quotation) == ("Unlike this.", "Too curt.")
    assert [
        case_form.edited(case, {"checks": [(*row, typed)]}).checks[0].value
        for typed in (quotation, "Rude.", " ")
    ] == [case.checks[0].value, "Unlike this. [quotation] Rude.", "Unlike this."]


def test_the_new_checks_are_typed_without_json():
    source = "def check(answer):\n    return True"
    rows = [*check("number", "", "0,5"), *check("max_cost", "0", "1"), *check("python", source)]
    assert saved(("expected", "42\r\n"), *rows) == Case(
        input="Well?",
        expected="42",
        checks=[
            Check(type="number", tolerance=0.5),
            Check(type="max_cost", value=0),
            Check(type="python", value=source),
        ],
    )


def test_an_expected_answer_alone_is_compared_by_the_judge():
    case = saved(("expected", "Lima"), ("expected", "Reyes"), ("expected", " "))
    assert (case.expected, case.checks) == (["Lima", "Reyes"], [Check(type="reference")])
    assert saved(("expected", "Lima"), ("must_contain", "Peru")).checks == []


def test_an_edit_keeps_what_it_did_not_touch():
    checks = [{"type": "contains", "value": "a\n"}, {"type": "reference", "value": ["a", "b"]}]
    kept = {"input": "Well?", "expected": ["a"], "rule": "Be brief.", "metadata": {"source": [1]}}
    case = Case(**kept, must_contain=["two\r\nlines"], tags=["red,large"], checks=checks)
    changes = {
        "must_contain": ["two\nlines", "new"],
        "tags": ["red,large", "x,y"],
        "checks": [*case_form.shown(case)["checks"], ("must", "max_words", "5", "exact", "", "")],
    }
    assert case_form.edited(case, changes) == Case(
        **kept,
        must_contain=["two\r\nlines", "new"],
        tags=["red,large", "x", "y"],
        checks=[*checks, {"type": "max_words", "value": 5}],
    )


def test_negating_a_check_keeps_its_several_references():
    case = Case(input="Where?", checks=[{"type": "reference", "value": ["Lima", "Cusco"]}])
    [(_, *row)] = case_form.shown(case)["checks"]
    [check] = case_form.edited(case, {"checks": [("must_not", *row)]}).checks
    assert (check.negate, check.value) == (True, ["Lima", "Cusco"])
