import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.suites.numbers import as_number, is_within, last_number

WRITTEN = {
    "It made $2.5 Million.": 2_500_000,
    "-1.1 billion": -1_100_000_000,
    "около 3,2 тыс. рублей": 3200,
    "5 миллионов": 5_000_000,
    "3 millionaires": 3,
    "About $5k.": 5000,
    "-€2.5M": -2_500_000,
    "£3bn": 3_000_000_000,
    "$5k for 5m": 5,
    "The total is 711.": 711,
    "6*7=42\n#### 42": 42,
    "You owe -$1,234.50.": -1234.5,
    "$-5": -5,
    "Итого −1 234,5 ₽": -1234.5,
    "1\u202f234\u202f567": 1234567,
    "-1.234,5 €": -1234.5,
    "1.234.567": 1234567,
    "CHF 1'234.5": 1234.5,
    "₹1,23,456": 123456,
    "1,234": 1234,
    "1.234": 1.234,
    "0,125": 0.125,
    "3,14": 3.14,
    "1,2,3": 3,
    "1, 200": 200,
    "in 2023 100 came": 100,
    "about .5": 0.5,
    "Done.5 left": 5,
    "2e3": 2000,
    "1.5E-3": 0.0015,
    "50%": 50,
    "pages 3-5": 5,
    "COVID-19": 19,
    "the answer—42": 42,
    "Steps:\n- 7": 7,
    "x = **-3**": -3,
    "答案是-5。": -5,
    "٤٢": 42,
    "3/4": 0.75,
    "1 1/2 cups": 1.5,
    "on 1/2/2024": 2024,
    "5/0": 0,
    r"$-\frac{3}{4}$": -0.75,
    r"2\frac{1}{2}": 2.5,
    r"\boxed{\$1{,}200}": 1200,
    "25 m^2, or 25 m²": 25,
    "12345678901234567890123456789012345": 12345678901234567890123456789012345,
    "forty-two": None,
    "1" + "0" * 100_000: None,
}


@pytest.mark.parametrize("text", WRITTEN, ids=lambda text: ascii(text)[:30])
def test_the_last_number_is_read_as_people_write_it(text):
    assert last_number(text) == WRITTEN[text]


@given(
    st.integers(-(10**14), 10**14), st.sampled_from([",.", " ,", ".,", "'."]), st.text("ab 1,.", max_size=9)
)
def test_an_amount_is_read_back_in_every_style(cents, marks, before):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert last_number(f"{before} so it is {written}.") == as_number(written) == cents / 100


@given(st.text("0123456789,.-/ e'$^\\{}٤", max_size=30))
def test_any_text_with_a_digit_has_a_last_number(text):
    assert last_number(f"7 {text}") is not None
    assert last_number(f"{text} is 7") == 7


@pytest.mark.parametrize("text", ["2s", "1 or 2", "", "nan", "1e999"])
def test_a_value_is_a_number_only_if_it_is_nothing_else(text):
    assert as_number(text) is None


def test_a_tolerance_is_counted_in_decimals():
    assert [is_within(0.1, 1, other) for other in (1.1, 0.9, 1.11)] == [True, True, False]
    assert not is_within(0, 10**40, 10**40 + 1)
