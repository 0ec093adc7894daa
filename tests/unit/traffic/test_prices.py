import genai_prices
import pytest

from domain.traffic.prices import list_price


@pytest.mark.parametrize("model", ["gpt-4o-mini", "gemini-2.5-pro"])
@pytest.mark.parametrize("read", [900, 300_000])
def test_flat_and_tiered_prices_are_the_librarys(model, read):
    used = genai_prices.Usage(input_tokens=read, cache_read_tokens=400, output_tokens=70)
    due = float(genai_prices.calc_price(used, model).total_price)
    assert list_price(model, read, 70, 400) == pytest.approx(due)


def test_an_unknown_model_has_no_price():
    assert list_price("home-made", 10, 5, 0) is None
