import genai_prices
import pytest

from domain.evaluations.prices import Price
from domain.traffic.prices import cost, list_price
from domain.traffic.spans import Span


@pytest.mark.parametrize("model", ["gpt-4o-mini", "gemini-2.5-pro"])
@pytest.mark.parametrize("read", [900, 300_000])
def test_flat_and_tiered_prices_are_the_librarys(model, read):
    used = genai_prices.Usage(input_tokens=read, cache_read_tokens=400, output_tokens=70)
    due = float(genai_prices.calc_price(used, model).total_price)
    assert list_price(model, read, 70, 400) == pytest.approx(due)


@pytest.mark.parametrize(("model", "due"), [("ours", 7), ("ours-2024-08-06", 7), ("ours-mini", 0.5)])
def test_a_configured_price_comes_before_the_spans_own(model, due):
    call = Span("1", "", "model", 0, 1, model=model, tokens=(10**6, 2 * 10**6, 0, 0), cost=0.5)
    assert cost(call, {"ours": Price(input=1, output=3)}) == due


def test_an_unknown_model_has_no_price():
    assert list_price("home-made", 10, 5, 0) is None
