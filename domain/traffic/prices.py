"""What a call that ran elsewhere costs at its model's maker."""

from functools import lru_cache
from math import isclose

import genai_prices


def list_price(model: str, read: int, written: int, cached: int) -> float | None:
    """In dollars, from its tokens. None if the model has no price."""
    cached = min(cached, read)
    if rates := _flat_rates(model):
        return (read - cached) * rates[0] + written * rates[1] + cached * rates[2]
    return _calculated(model, read, written, cached)


@lru_cache(1024)
def _flat_rates(model: str) -> list[float] | None:
    """For a token, unless a call's size matters. The library takes as long as all else that a trace needs."""
    few, many = (
        [(_calculated(model, *tokens) or 0) / n for tokens in ((n, 0, 0), (0, n, 0), (n, 0, n))]
        for n in (1000, 10**7)
    )
    return few if any(few) and all(map(isclose, few, many)) else None


def _calculated(model: str, read: int, written: int, cached: int) -> float | None:
    if (price := _price(model)) is None:
        return None
    used = genai_prices.Usage(input_tokens=read, cache_read_tokens=cached, output_tokens=written)
    return float(price.calc_price(used)["total_price"])


@lru_cache(1024)
def _price(model: str) -> genai_prices.types.ModelPrice | None:
    try:
        return genai_prices.calc_price(genai_prices.Usage(), model).model_price
    except LookupError:
        return None
