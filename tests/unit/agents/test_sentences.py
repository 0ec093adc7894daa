import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.agents.sentences import extended, passages, replaced, sentences

PROMPT = """\
You help {{name}}. Be brief, e.g. in one line. Be kind.

1. Never guess.
2. Refund within 30 days, unless the
   parcel was opened.
- Be kind. 要简短。要礼貌。"""


def test_sentences_come_without_the_marks_of_lists():
    assert sentences(PROMPT) == [
        *("You help {{name}}.", "Be brief, e.g. in one line.", "Be kind.", "Never guess."),
        *("Refund within 30 days, unless the", "parcel was opened.", "Be kind.", "要简短。", "要礼貌。"),
    ]


@pytest.mark.parametrize(
    ("prompt", "passage", "text", "expected"),
    [
        (
            "Be kind. Do not say Be kind.\n- Be kind.",
            "Be kind.",
            "Thank.",
            "Thank. Do not say Be kind.\n- Thank.",
        ),
        ("A. B. C.", "B.", "", "A. C."),
        ("A. B.\nC.", "B.", "", "A.\nC."),
        ("- A. B.\n- A.\n- C.", "A.", "", "- B.\n- C."),
        ("1. Pay if it\n   is late.\n2. B.", "Pay if it\n   is late.", r"Pay \1.", "1. Pay \\1.\n2. B."),
    ],
)
def test_a_replacement_touches_only_whole_sentences(prompt, passage, text, expected):
    assert replaced(prompt, passage, text) == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Help {{name}}.\n- Be kind.", "Help {{name}}.\n- Be kind.\n\nNew."),
        ("Help.\n\nNotes:\n{{notes}}\n\nAnswer:", "Help.\n\nNew.\n\nNotes:\n{{notes}}\n\nAnswer:"),
        ("Translate: {{text}}", "New.\n\nTranslate: {{text}}"),
    ],
)
def test_an_addition_stays_out_of_the_closing_slots(prompt, expected):
    assert extended(prompt, "New.") == expected


@given(
    st.lists(st.sampled_from(["A.", "b", " ", "\n", "\r\n", "- ", "1. ", "。", "{{x}}", ":"])).map("".join)
)
def test_edits_keep_every_other_character(prompt):
    assert all(replaced(prompt, passage, passage) == prompt for passage in passages(prompt))
    assert extended(prompt, "New.") in {f"New.\n\n{prompt}"} | {
        f"{prompt[:place]}\n\nNew.{prompt[place:]}" for place in range(len(prompt) + 1)
    }
