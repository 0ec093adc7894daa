import json

import jsonschema_rs
import pytest
from pydantic import ValidationError

from domain.agents.draft_examples import ENGLISH, RUSSIAN
from domain.agents.drafting import SCHEMA, DraftReply, messages, ruled_out
from domain.agents.lint import lint


def tidied(description="Anything.", **reply):
    return DraftReply(description="Does it.", **reply).tidied(description, False, "m")


@pytest.mark.parametrize(("description", "draft"), [*ENGLISH, *RUSSIAN])
def test_each_example_fits_the_schema_and_passes_the_lint(description, draft):
    jsonschema_rs.validate(SCHEMA, draft)
    content = DraftReply(**draft).tidied(description, False, "m")
    assert content.suggested.sandbox == draft["sandbox"]
    assert lint(content.fields().edited({"sandbox_profile": draft["sandbox"]})) == []


def test_examples_are_in_the_descriptions_language_and_ask_nothing_when_final():
    assert messages("Пишет SQL-запросы", False)[1]["content"] == RUSSIAN[0][0]
    chat = messages("Explains the word «дача» to tourists", True)
    assert chat[1]["content"] == ENGLISH[0][0]
    assert not any(json.loads(each["content"])["questions"] for each in chat if each["role"] == "assistant")


@pytest.mark.parametrize(
    ("description", "denied"),
    [
        ("It must not change any files.", ["modify_files"]),
        ("Read-only, with no internet.", ["modify_files", "network"]),
        ("Don't ever run commands.", ["run_commands"]),
        ("Только чтение, без доступа к сети.", ["modify_files", "network"]),
        ("Не должен изменять файлы. Нельзя запускать команды.", ["modify_files", "run_commands"]),
        ("Edits files, runs commands and searches the internet. Does not change tests.", []),
        ("Изменяет файлы и ищет в сети.", []),
    ],
)
def test_a_plain_prohibition_holds_whatever_the_model_says(description, denied):
    assert ruled_out(description) == denied
    asked = dict.fromkeys(("modify_files", "run_commands", "network", "delegation"), True)
    granted = tidied(description, capabilities=asked).capabilities
    assert [name for name in asked if not granted.allows(name)] == [*denied, "delegation"]


def test_the_suggested_profile_is_no_wider_than_the_capabilities_need():
    assert tidied(sandbox="privileged", capabilities={"network": False}).suggested.sandbox == "standard"
    assert tidied(sandbox="restricted").suggested.sandbox == "restricted"
    assert tidied(sandbox="root").suggested.sandbox is None


def test_an_examples_rule_is_kept_only_if_the_user_asked_for_it():
    rules = ["Always give the date.", "Cite sources."]
    assert tidied("Finds papers.", constraints=rules).constraints == rules[1:]
    assert tidied("Finds papers. Always give their date.", constraints=rules).constraints == rules


@pytest.mark.parametrize("description", ["", " . "])
def test_a_purpose_without_words_is_no_draft(description):
    with pytest.raises(ValidationError, match="say in words"):
        DraftReply(description=description)
