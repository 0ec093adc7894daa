import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from domain.agents.draft_examples import ENGLISH, RUSSIAN
from domain.agents.drafting import SCHEMA, DraftReply, cautious, messages
from domain.agents.drafts import Answer
from domain.agents.lint import lint
from domain.agents.own_words import asked_for, cleaned, ruled_out


def tidied(description="Anything.", purpose="Does it.", **reply):
    return DraftReply(description=purpose, **reply).tidied(description, False, "m")


@pytest.mark.parametrize(("description", "draft"), [*ENGLISH, *RUSSIAN])
def test_each_example_fits_the_schema_and_passes_the_lint(description, draft):
    jsonschema_rs.validate(SCHEMA, draft)
    content = DraftReply(**draft).tidied(description, False, "m")
    assert content.suggested.sandbox == draft["sandbox"]
    for field in "name", "description", "constraints", "completion":
        assert getattr(content, field) == draft[field]
    assert lint(content.fields().edited({"sandbox_profile": draft["sandbox"]})) == []


@pytest.mark.parametrize(
    ("brief", "answers", "granted", "sandbox"),
    [
        ("Answers questions for a bookshop.", [], [], "restricted"),
        ("An agent that fixes our code.", [], ["modify_files"], "standard"),
        ("Finds books.", [Answer(question="Where?", answer="Search the web.")], ["network"], "privileged"),
    ],
)
def test_a_cautious_agent_gets_only_what_was_plainly_asked_for(brief, answers, granted, sandbox):
    agent = cautious(tidied(brief, sandbox="privileged").fields(), brief, answers)
    risky = [name for name in ("modify_files", "run_commands", "network") if agent.allowed.allows(name)]
    assert (risky, agent.sandbox_profile, agent.allowed.read_files) == (granted, sandbox, True)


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
        ("Fixes bugs. It must not edit files in vendor/, and never runs commands that delete data.", []),
        ("Нельзя запускать команды, которые удаляют данные.", []),
    ],
)
def test_a_plain_prohibition_holds_whatever_the_model_says(description, denied):
    assert ruled_out(description) == denied
    asked = dict.fromkeys(("modify_files", "run_commands", "network", "delegation"), True)
    granted = tidied(description, capabilities=asked).capabilities
    assert [name for name in asked if not granted.allows(name)] == [*denied, "delegation"]


@pytest.mark.parametrize(
    ("answer", "may_write"),
    [
        ("No", True),
        ("No, it should not be read-only.", True),
        ("Нет, не только чтение", True),
        ("Yes.", False),
    ],
)
def test_a_question_forbids_nothing_unless_the_user_agrees(answer, may_write):
    answers = [Answer(question="Should it be read-only?", answer=answer)]
    reply = DraftReply(description="Keeps notes.", capabilities={"modify_files": True})
    assert reply.tidied("Keeps notes.", True, "m", answers).capabilities.modify_files == may_write
    assert messages("Keeps notes.", True, answers)[-1]["content"].endswith(f"read-only?\nAnswer: {answer}")


def test_a_rule_may_take_its_words_from_a_question():
    answers = [Answer(question="How many sentences may a reply have?", answer="3")]
    reply = DraftReply(description="Keeps notes.", constraints=["Use at most 3 sentences."])
    assert reply.tidied("Keeps notes.", True, "m", answers).constraints == reply.constraints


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


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("'Python fixer'", "Python fixer"),
        ("'Answers customers' questions.'", "Answers customers' questions."),
        (", 'Cite sources.',", "Cite sources."),
        ("'Don't guess.", "Don't guess."),
        ('Cite sources."', "Cite sources."),
        ("«Не гадать».", "Не гадать."),
        ("?", ""),
    ],
)
def test_stray_quotes_and_commas_go(written, meant):
    assert cleaned(written) == meant


@pytest.mark.parametrize(
    "text", ['End with "Thank you."', "'Yes' or 'no'", '"Sorry" is never said.', ".env stays unread."]
)
def test_punctuation_that_means_something_stays(text):
    assert cleaned(text) == text


@pytest.mark.parametrize(
    "strayed",
    [
        "'I can help you with your book request.'",
        "Plans menus.",
        "'s task is books.",
        "'Book' is it.",
        "{{book}}",
    ],
)
def test_a_purpose_that_strays_gives_way_to_the_users_first_sentence(strayed):
    draft = tidied("I need a support agent for a bookshop. Be brief.", strayed, name="?")
    assert (draft.name, draft.description) == (
        "Support agent for a bookshop.",
        "A support agent for a bookshop.",
    )
    assert (draft.constraints, draft.provenance["description"]) == (["Be brief."], "stated")


def test_a_paraphrase_and_inferred_rules_survive():
    reply = {
        "name": "Customer care",
        "constraints": ["Reply in a single sentence.", "Do not invent prices or stock levels."],
        "completion": ["I have addressed what was asked."],
    }
    purpose = "Resolves enquiries from people who buy books."
    draft = tidied("Bookshop support. We are in Leeds. Only one sentence per reply.", purpose, **reply)
    assert draft.model_dump(include={"description", *reply}) == reply | {"description": purpose}


def test_what_is_made_up_goes_and_a_lost_limit_comes_back():
    draft = tidied(
        "Names authors. Never discuss prices.\n\nWho is it for?\nOnly students",
        "Names authors.",
        name="[author_name]",
        constraints=["Never use more than a single word.", "Be polite."],
        completion=["The author is [author_name].", "The customer asks: 'Who?'", "An author is named."],
    )
    assert (draft.name, draft.completion) == ("Names authors.", ["An author is named."])
    assert draft.constraints == ["Be polite.", "Never discuss prices."]


def test_what_the_user_asks_for_is_not_forbidden():
    draft = tidied(
        "Fixes bugs in our code. It should run the tests.",
        capabilities=dict.fromkeys(("modify_files", "run_commands", "network"), False),
        constraints=["Do not run commands.", "Keep the tests."],
        sandbox="restricted",
    )
    granted = draft.capabilities
    assert (granted.modify_files, granted.run_commands, granted.network) == (True, True, False)
    assert (draft.constraints, draft.suggested.sandbox) == (["Keep the tests."], "standard")


@pytest.mark.parametrize(
    ("description", "wanted"),
    [
        ("Runs the tests and never edits the code.", ["run_commands"]),
        ("It upgrades packages and runs the build, but doesn't deploy.", ["run_commands"]),
        ("A bot, unable to run commands.", []),
        ("Our CI runs the tests.", []),
        ("A human edits the files afterwards.", []),
        ("Developers review and fix the code themselves.", []),
        ("An agent that comments after CI runs the tests.", []),
        ("Edits package.json.", ["modify_files"]),
        ("Searches the web for papers.", ["network"]),
        ("Исправляет код и запускает тесты.", ["modify_files", "run_commands"]),
        ("It must not edit files, run the tests or search the web.", []),
        ("Explains how to fix the code and run the tests.", []),
        ("To run scripts is forbidden.", []),
        ("Fixes our code. Read-only.", []),
        ("Не должен запускать тесты.", []),
    ],
)
def test_only_a_plain_request_turns_a_capability_on(description, wanted):
    assert asked_for(description) == wanted


def test_a_rule_that_only_narrows_a_request_is_kept():
    narrow = ["Never run commands that delete data.", "Do not modify files outside the repository."]
    draft = tidied("It fixes the code and runs the tests.", constraints=[*narrow, "Never run commands."])
    assert draft.constraints == narrow


PIECES = [
    *"'\"«».,?\n ",
    "I ",
    "never ",
    "run the tests",
    "no commands",
    "fix code",
    "one word",
    "[a_b]",
    "ß",
]
texts = st.lists(st.sampled_from(PIECES) | st.text("aя字1", max_size=5), max_size=12).map("".join)
worded = texts.filter(lambda text: any(map(str.isalpha, text)))


@given(texts)
def test_cleaning_is_done_in_one_go_and_loses_no_letter(text):
    assert cleaned(cleaned(text)) == cleaned(text)
    assert list(filter(str.isalnum, cleaned(text))) == list(filter(str.isalnum, text))


@given(texts, worded, texts, st.lists(texts, max_size=5))
def test_any_reply_makes_an_agent_that_respects_the_prohibitions(description, purpose, name, rules):
    draft = tidied(description, purpose, name=name, constraints=rules, completion=rules)
    assert draft.fields().name
    assert draft.description
    assert not any(map(draft.capabilities.allows, ruled_out(description)))
    assert all(map(draft.capabilities.allows, asked_for(description)))
    for rule in *draft.constraints, *draft.completion:
        assert rule == cleaned(rule) != ""
