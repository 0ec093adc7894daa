"""What a call that ran elsewhere costs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import isclose

import genai_prices

from domain.evaluations.prices import Price
from domain.evaluations.usage import Usage
from domain.traffic.spans import Span

# A reply names the snapshot, such as gpt-4o-2024-08-06, where the request and the configuration do not.
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")


def cost(call: Span, configured: Mapping[str, Price]) -> float | None:
    """As for our own calls: the configured price, else what the span states, else the list price."""
    read, written, cached = call.tokens[:3]
    # Several calls in one span were priced before, and may have had different models.
    if call.calls > 1 or not (read or written):
        return call.cost
    if configured and (price := configured.get(call.model) or configured.get(_SNAPSHOT.sub("", call.model))):
        return price.of(Usage(input_tokens=read, output_tokens=written, cached_tokens=cached))
    return list_price(call.model, read, written, cached) if call.cost is None else call.cost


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
