import json
import re
import unicodedata
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from domain.base import clip
from domain.forgetting.erasures import NewErasure
from domain.forgetting.sought import Sought
from domain.suites.checks import fold
from store.forgetting import scan

SPELLINGS = [
    str,
    str.upper,
    str.lower,
    fold,
    quote,
    json.dumps,
    lambda text: json.dumps(json.dumps(text.upper())),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace(" ", "\n  "),
    lambda text: clip(text, 8),
]


@settings(max_examples=15)
@given(st.text('abéЁжß7 @."\\/+😀', max_size=20))
def test_a_text_is_found_however_it_is_spelt(middle):
    sought = Sought("text", text := " ".join(f"Zoë{middle}Ключ".split()))
    for spelt in (f"before {spell(text)} after" for spell in SPELLINGS):
        assert re.search(sought.prefilter, spelt), spelt
        redacted = sought.redact(spelt)
        assert redacted != spelt
        assert not sought.is_in(redacted)
        assert redacted.startswith("before ")
        assert redacted.endswith(" after")


def test_keys_and_numbers_lose_it_but_not_the_services_own_ids():
    stored = {"5551234": 5551234, "evaluation_id": "ab5551234cdef012", "order_id": "x5551234", "n": 555}
    assert Sought("text", "5551234").redact(stored) == {
        "[…]": 0,
        "evaluation_id": "ab5551234cdef012",
        "order_id": "x[…]",
        "n": 555,
    }
    cited = {"evidence_run_ids": ["ab5551234cdef012"]}
    assert Sought("text", "5551234").redact(cited) == cited


def test_a_text_is_not_found_at_the_end_of_another_name():
    sought = Sought("text", "ann.lee@example.com")
    assert not sought.is_in("joann.lee@example.com")
    assert not Sought("text", "Анна Ли").is_in("Жанна Ли")
    for before in "to:", "\\n", "%3A", "\\u00ab", "写给":
        assert sought.redact(f"{before}ann.lee@example.com") == f"{before}[erased]"
    assert sought.may_be_in(b"\nAann.lee@example.com")


def test_a_users_id_is_not_found_inside_another_or_as_a_plain_word():
    assert Sought("user_id", "user-1234").redact("user-1234, user-12345") == "[erased], user-12345"
    others = {"user_id": "user-1234:bob"}
    assert Sought("user_id", "user-1234").redact(others) == others
    short = Sought("user_id", "42")
    assert short.redact({"user_id": "42", "answer": "42"}) == {"user_id": "[erased]", "answer": "42"}
    assert short.is_in('{"user_id":"42"}')
    assert not short.is_in('{"user_id":"421","turns":42}')


@pytest.mark.parametrize(
    "new",
    [{}, {"text": "abcdefg", "user_id": "a"}]
    + [{"text": each} for each in ("a@b.c", "Completed", "assistant", "erased", "must_contain")],
)
def test_what_would_wreck_the_records_is_refused(new):
    with pytest.raises(ValidationError):
        NewErasure(**new)


def test_an_erasure_can_read_every_column():
    treated = {
        f"{table.name}.{each.name}": scan.treatment(each) for table in scan.tables() for each in table.c
    }
    assert treated["labels.note"] == treated["events.data"] == treated["runs.words"] == "redact"
    new = sa.Table("new", sa.MetaData(), sa.Column("said", sa.JSON), sa.Column("packed", sa.LargeBinary))
    assert scan.treatment(new.c.said) == "redact"
    with pytest.raises(TypeError, match=r"new\.packed"):
        scan.treatment(new.c.packed)


@pytest.mark.parametrize(
    ("text", "written", "is_found"),
    [
        ("Ann Lee", "Ann Lee's order", True),
        ("Ann Lee", "Ann Leeds", False),
        ("ann@example.co", "ann@example.com", False),
        ("5550123", "55501234", False),
        ("5550123", "+15550123", False),
        ("5550123", "+1 5550123", True),
        ("12 Main Street", "112 Main Street", False),
        ("Иванов", "Иванов, Пётр", True),
        ("Иванов", "письмо Ивановой", False),
        ("Анна Ли", "Жанна Ли", False),
        ("Παπαδάκη", "Παπαδάκης", False),
        ("Léa René", "Léa Renée", False),
        ("Jose Rene", "Jose Rene\u0301", False),
        ("山田太郎商店", "山田太郎商店様", True),
    ],
)
def test_a_longer_word_or_number_is_someone_elses(text, written, is_found):
    sought = Sought("text", text)
    for spelt in written, json.dumps(f"\n{written}\u00a0"), quote(f" {written} "):
        assert sought.is_in(spelt) == sought.is_whole_in(spelt) == is_found, spelt
        assert bool(sought.longer_in(spelt)) != is_found, spelt


def test_a_dry_run_can_show_what_goes_and_what_is_left():
    assert Sought("text", "Иванов").longer_in(r"Иванов.\nИванову, ИВАНОВА") == {"иванову", "иванова"}
    assert Sought("text", "5550123").longer_in("+15550123 or 55501239") == {"15550123", "55501239"}
    excerpt = Sought("text", "Ann Lee").excerpt(f"{'x' * 99} Ask ANN LEE.")
    assert excerpt == f"…{'x' * 55} Ask ANN LEE."
