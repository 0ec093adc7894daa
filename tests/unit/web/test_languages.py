import ast
import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jinja2 import nodes
from pydantic import ValidationError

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


def test_each_stored_sentence_is_one_that_the_service_writes():
    """They are translated by matching, so a reworded one would quietly show in English."""
    root, written = Path(vocabulary.__file__).parents[3], []
    for layer in ("activities", "domain", "services", "workflows"):
        for file in (root / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                parts = node.values if isinstance(node, ast.JoinedStr) else [node]
                texts = [part.value if isinstance(part, ast.Constant) else "{}" for part in parts]
                if all(isinstance(text, str) for text in texts):
                    written.append(re.split(r"\{[^}]*\}", "".join(texts)))
    patterns = [".*".join(map(re.escape, each)) for each in written if re.search("[a-z]{3}", "".join(each))]
    known = re.compile("|".join(patterns).replace("\\\n", r"\s?"))  # A line break is stored as a space.
    assert [sentence for sentence in vocabulary.STORED if not known.fullmatch(sentence)] == []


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
    assert russian.stored("Cancelled by {ann}.") == "Отменено пользователем {ann}."


@pytest.mark.parametrize(
    ("chosen", "header", "language"),
    [(None, "de,ru-RU;q=0.9,en;q=0.8", "ru"), ("en", "ru", "en"), ("xx", "", "en")],
)
def test_the_language_is_the_users_choice_or_the_browsers(chosen, header, language):
    assert choose_language(chosen, accept_language=header) == language
