import json
import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jinja2 import nodes
from pydantic import ValidationError

from activities.llm.faults import ProviderGone
from api.web.i18n import extraction, vocabulary
from api.web.i18n.languages import LANGUAGES, SOURCE, choose_language, read_catalogue
from api.web.i18n.translator import translator
from api.web.rendering import environment
from domain.access.actors import Actor, Role
from domain.agents.compiler import Source
from domain.agents.drafts import Provenance
from domain.agents.releases import ReleaseAction
from domain.agents.versions import PromptSource
from domain.errors import Forbidden, invalid_fields
from domain.evaluations.evaluations import EvaluationStatus
from domain.evaluations.results import ResultStatus
from domain.jobs import WaitingOn
from domain.messages import Message, decode, encode
from domain.proposals.proposals import ProposalStatus
from domain.runs.runs import RunStatus
from domain.suites.cases import Case
from domain.suites.checks import CheckType
from domain.verdicts.comparisons import Finding, Verdict


@pytest.mark.parametrize("language", sorted(LANGUAGES.keys() - {SOURCE}))
def test_every_text_is_translated(language):
    faults = "\n".join(extraction.faults(language))
    assert not faults, f"Run `make translations`, and complete api/web/i18n/locales/{language}.po:\n{faults}"


def test_a_missing_or_broken_translation_is_found(monkeypatch):
    catalogue = read_catalogue("ru")
    del catalogue["There is no agent “{id}”."]
    catalogue["Version %(number)s"].string = "Версия"
    catalogue["%(num)s case"].string = ("%(num)s пример", "%(num)s примера", "")
    monkeypatch.setattr(extraction, "read_catalogue", lambda language: catalogue)
    faults = "\n".join(extraction.faults("ru"))
    assert all(text in faults for text in ("There is no agent", "Version %(number)s", "%(num)s case"))


def test_a_stored_error_is_translated_from_its_values_whatever_they_hold():
    answered = Message(
        "The provider answered {status}: {said}", "provider_error", status=500, said="{a} s. b"
    )
    error = ProviderGone("No call got through for {seconds} s. {cause}", seconds="2", cause=answered).message
    stored = decode(json.loads(json.dumps(encode(error))))
    assert (stored, stored.code) == (
        "No call got through for 2 s. The provider answered 500: {a} s. b",
        "provider_gone",
    )
    assert re.fullmatch(r"[^A-Za-z]+500: \{a\} s\. b", translator("ru").stored(stored))


def test_what_a_model_said_is_not_translated_even_if_it_reads_like_an_error():
    assert translator("ru").stored("Its workflow was cancelled.") == "Its workflow was cancelled."


def test_no_template_has_text_that_is_not_marked():
    class Texts(HTMLParser):
        def handle_data(self, data):
            found.update(re.findall(r"[A-Za-z]{2,}", data))

        def handle_starttag(self, tag, attributes):
            for name, value in attributes:
                if name in ("aria-label", "placeholder", "title", "alt"):
                    self.handle_data(value)

    found, templates = set(), environment(SOURCE)
    for name in templates.list_templates():
        tree = templates.parse(templates.loader.get_source(templates, name)[0])
        Texts().feed(" ".join(each.data for each in tree.find_all(nodes.TemplateData)))
    assert found == {"Evaluable", "evaluable", "login"}


def test_every_state_and_term_has_a_word():
    states = (EvaluationStatus, RunStatus, ResultStatus, ProposalStatus, Verdict, Finding, Provenance)
    terms = (Role, Source, PromptSource, ReleaseAction, WaitingOn)
    for kinds, known in (
        (states, vocabulary.STATES),
        (terms, vocabulary.TERMS),
        ([CheckType], vocabulary.CHECKS),
    ):
        assert {name for kind in kinds for name in get_args(kind)} <= known.keys()


@pytest.mark.parametrize(
    ("count", "text"), [(1, "1 пример"), (3, "3 примера"), (11, "11 примеров"), (1021, "1\xa0021 пример")]
)
def test_russian_plurals(count, text):
    assert environment("ru").globals["ui"].cases(count) == text


def test_dates_and_numbers_follow_the_language():
    time = datetime(2026, 3, 5, 14, 7, tzinfo=UTC)
    assert translator("en").moment(time) == "Mar 5, 2026, 14:07 UTC"
    assert translator("ru").moment(time).startswith("5 мар. 2026")
    assert "5 часов назад" in translator("ru").ago(datetime.now(UTC) - timedelta(hours=5))
    assert (translator("en").percent(0.9996), translator("ru").percent(0.9996)) == ("99.96%", "99,96%")


@given(st.integers(2, 2_000_000))
@example(200)
def test_one_case_never_rounds_away(total):
    assert translator("en").percent(1 / total) != "0%"
    assert translator("en").percent(1 - 1 / total) != "100%"


def test_refusals_are_translated_with_their_values():
    russian = translator("ru")
    with pytest.raises(Forbidden) as refused:
        Actor(subject="a", kind="human", role="reader").require_role("writer")
    assert russian.refusal(refused.value) == "Для этого нужна роль «редактор», а у вас — «читатель»."
    with pytest.raises(ValidationError) as invalid:
        Case(name="x" * 201, input=" ", must_contain=["a"])
    assert russian.problems(invalid_fields(invalid.value.errors())) == [
        ("name", "Название: допустимое число символов — не больше 200."),
        ("input", "Запрос: запрос не может быть пустым."),
    ]
    assert (
        russian.stored(Message("Cancelled by {subject}.", "cancelled", subject="{ann}"))
        == "Отменено пользователем {ann}."
    )


@pytest.mark.parametrize(
    ("chosen", "header", "language"),
    [(None, "de,ru-RU;q=0.9,en;q=0.8", "ru"), ("en", "ru", "en"), ("xx", "", "en")],
)
def test_the_language_is_the_users_choice_or_the_browsers(chosen, header, language):
    assert choose_language(chosen, accept_language=header) == language
