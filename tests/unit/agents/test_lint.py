import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.agents.lint import lint

NOTHING_ALLOWED = dict.fromkeys(("read_files", "modify_files", "run_commands", "network"), False)


def agent(description="", constraints=(), completion=("The answer is given.",), capabilities=(), **fields):
    definition = {"constraints": constraints, "completion": completion, "capabilities": dict(capabilities)}
    return AgentFields(name="A", description=description, definition=definition, **fields)


def kinds(**fields):
    return [advice.kind for advice in lint(agent(**fields))]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("steps", "First read the ticket, then write the code."),
        ("steps", "Step 1: open the file."),
        ("steps", "1. Read it.\n2. Fix it."),
        ("steps", "Сначала прочитай задачу, затем напиши код."),
        ("steps", "Шаг 2: открой файл."),
        ("steps", "Открой файл. После этого исправь его."),
        ("style", "A helpful assistant."),
        ("style", "Be thorough."),
        ("style", "Ты опытный разработчик."),
        ("style", "Будь дружелюбным."),
    ],
)
def test_wording_is_caught_in_the_purpose_and_in_a_rule(kind, text):
    assert kinds(description=text) == kinds(constraints=[text]) == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "Ask first before deleting anything.",
        "If the amount is over 100, then refuse.",
        "Use Python 3.11. Keep to version 2. Nothing else.",
        "Сначала спроси разрешения.",
        "Не обещай возврат денег.",
    ],
)
def test_ordinary_rules_get_no_advice(text):
    assert kinds(constraints=[text]) == []


@pytest.mark.parametrize("rules", [("Cite sources.", "cite  SOURCES"), ("Всё проверено!", "все проверено")])
def test_a_duplicate_is_caught_within_a_list_and_across_both(rules):
    assert kinds(constraints=rules) == kinds(constraints=rules[:1], completion=rules[1:]) == ["duplicate"]


def test_rules_that_differ_by_a_sign_are_no_duplicates():
    assert kinds(constraints=["Refuse if x > 1", "Refuse if x < 1"]) == []


@pytest.mark.parametrize(
    ("capability", "criterion"),
    [
        ("run_commands", "All tests pass."),
        ("run_commands", "Все тесты проходят."),
        ("run_commands", "Запусти линтер."),
        ("modify_files", "The changelog is updated."),
        ("modify_files", "Файл с отчётом сохранён."),
        ("read_files", "Every changed file was read."),
        ("read_files", "Все файлы прочитаны."),
        ("network", "Every link works."),
        ("network", "Цены сверены с данными в интернете."),
    ],
)
def test_a_criterion_is_impossible_only_without_its_capability(capability, criterion):
    assert kinds(completion=[criterion], sandbox_profile="privileged") == []
    [advice] = lint(agent(completion=[criterion], capabilities=NOTHING_ALLOWED))
    assert (advice.kind, advice.field, advice.values["capability"]) == (
        "impossible",
        "completion[0]",
        capability,
    )


def test_the_profile_makes_a_criterion_impossible_too():
    assert kinds(completion=["The tests pass."], sandbox_profile="restricted") == ["impossible"]


@pytest.mark.parametrize("criterion", ["No file was modified.", "Ни один файл не изменён."])
def test_a_criterion_that_nothing_happened_is_possible(criterion):
    assert kinds(completion=[criterion], capabilities=NOTHING_ALLOWED) == []


@pytest.mark.parametrize("text", ["Answers questions.", "Отвечает на вопросы."])
def test_a_missing_criterion_and_hidden_rules(text):
    assert kinds(description=text, completion=[]) == ["no_completion"]
    assert kinds(system_prompt=text, completion=[]) == []
    assert kinds(system_prompt=text) == ["hidden"]


def test_variables_that_are_undeclared_or_unused():
    advice = lint(agent(system_prompt="{{имя}} {{city}}", variables=["city", "age"], completion=[]))
    assert [each.values["names"] for each in advice] == ["имя", "age"]


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=30))
def test_braces_in_quoted_text_stay_text(text):
    rule = "{x} " + text
    assert any("{x}" in advice.message for advice in lint(agent(constraints=[rule, rule])))
