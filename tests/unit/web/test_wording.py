"""The pages read numbers, and name things, as their user does."""

import re
from pathlib import Path

import pytest
from pydantic import ValidationError
from starlette.datastructures import FormData

import api.web
from api.web.i18n import extraction, numbers, vocabulary
from api.web.i18n.translator import translator
from api.web.rendering import environment
from domain.agents.drafts import NewDraft
from domain.errors import Invalid, invalid_fields
from domain.suites.cases import Case
from domain.suites.history import changes_between


@pytest.mark.parametrize(
    ("typed", "english", "russian"),
    [
        ("0,7", "0,7", "0.7"),
        ("0.7", "0.7", "0.7"),
        ("1,000", "1000", "1,000"),
        ("1,500", "1500", "1.500"),
        ("1,00", "1,00", "1.00"),
        ("10 000", "10 000", "10000"),
        ("1,2,3", "1,2,3", "1,2,3"),
    ],
)
def test_a_number_is_read_as_the_language_writes_it_or_left_to_be_refused(typed, english, russian):
    assert [numbers.plain_number(typed, language) for language in ("en", "ru")] == [english, russian]


def test_without_a_language_a_number_must_have_one_reading():
    assert [*map(numbers.undoubted_number, ("0,7", "1,000", "1,500", "true"))] == [
        "0.7",
        "1000",
        "1,500",
        "true",
    ]


def test_only_numbers_are_read_as_numbers():
    rows = [("checks.type", "equals"), ("checks", "1,5"), ("checks.type", "number"), ("checks", "1,5")]
    form = numbers.with_plain_numbers(FormData([*rows, ("name", "1,5"), ("temperature", "1,5")]), "ru")
    assert [value for _, value in form.multi_items()] == ["equals", "1,5", "number", "1.5", "1,5", "1.5"]


def test_every_box_for_a_number_is_known():
    """With `step`, the browser would read a fraction in its own language, and might drop the comma."""
    templates = "\n".join(file.read_text() for file in Path(api.web.__file__).parent.rglob("*.html"))
    boxes = re.findall(
        r'(?:forms\.input\(|<input name=)"([\w.]+)"(?:(?!forms\.input).)*inputmode="(?:decimal|numeric)"',
        templates,
    )
    assert "temperature" in boxes
    assert set(boxes) <= numbers.FIELDS
    assert 'step="any"' not in templates


def test_no_message_of_a_form_has_an_inner_name():
    """These names are in a file that the user wrote, or in a request that only the API takes."""
    written = {"proposal_id", "agent_id", "decided_by", "generation_id", "trace_id", "run_id"}
    written |= {"tool_calls", "tool_call_id", "gen_ai", "fetch_url"}
    texts = {each.id: each.locations[0][0] for each in extraction.in_the_code() if each.id}
    assert vocabulary.REWORDED.keys() <= texts.keys()
    for text, source in texts.items():
        said = re.sub(r"^[a-z_]+: |{\w+}|%\(\w+\)", "", str(text))
        if text not in vocabulary.REWORDED and "/imports/" not in source:
            assert set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", said)) <= written, text


@pytest.mark.parametrize("language", ["en", "ru"])
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"checks": [{"type": "max_cost", "value": "a lot"}]},
        {"checks": [{"type": "starts_with", "value": ""}]},
        {"kind": "trajectory", "trajectory": {"tools_used": ["delegate"], "tools_not_used": ["delegate"]}},
    ],
)
def test_a_refused_case_is_explained_in_the_forms_words(language, fields):
    with pytest.raises(ValidationError) as invalid:
        Case(name="a", input="b", **fields)
    assert not re.search("_|^[a-z]", translator(language).refusal(invalid_fields(invalid.value.errors())))


def test_the_field_that_a_message_starts_with_gets_its_label():
    russian = translator("ru")
    twice = Invalid("{field}: a name is given twice.", field="verify.files")
    assert russian.problems(twice) == [("verify.files", "Файлы для команды: одно имя указано дважды.")]
    missing = Invalid("vars: the prompt needs a value for “{name}”.", name="city")
    assert russian.stored(missing.message).startswith("Переменные: ")
    with pytest.raises(ValidationError) as invalid:
        NewDraft()
    assert russian.problems(invalid_fields(invalid.value.errors()))[0][1].startswith("Назначение: укажите")


def test_a_suites_history_words_mocks_calls_and_quotations():
    parts = environment("en").get_template("suites/history_parts.html").module
    plain = Case(name="a", input="b", must_contain=["c"])
    case = Case(
        **plain.model_dump(exclude_defaults=True),
        checks=[{"type": "judge", "value": "Unlike it. [quotation] <b>Curt.</b>"}],
        mocks=[{"tool": "find", "arguments": {"id": 7}, "result": "Sent"}, {"tool": "find", "error": "Down"}],
        calls={"expect": [{"tool": "find"}], "never": ["refund"], "ordered": True},
    )
    fewer = Case(**case.model_dump(exclude={"calls"}), calls={"only": ["find"]})
    added, removed = changes_between(plain, case), changes_between(case, plain)
    for html in (parts.fields(case), parts.changes(added), parts.changes(removed)):
        text = html.striptags()
        for words in ("find(id: 7) → Sent", "find() → Error: Down", "Expected calls find()", "it. <b>Curt."):
            assert words in text
        assert not re.search(r"[{\[]", text)
    assert not re.search(r"[{\[]", parts.changes(changes_between(case, fewer)).striptags())


def test_a_choice_is_shown_by_its_label():
    worded = translator("en").worded
    assert (worded("privileged", "sandbox_profile"), worded("privileged", "name")) == (
        "Privileged",
        "privileged",
    )
    assert worded([("must_not", "starts_with", "any", "any", "")], "checks") == [
        ["must not", "start with", "any", "in any letter case", ""]
    ]
    assert worded(("f", "", "", [("ids", "texts", "optional")]), "functions")[3] == [
        ["ids", "List of texts", "Optional"]
    ]
