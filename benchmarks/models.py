"""Simulates the choice among models: `python -m benchmarks.models`. It needs no server.

Each case has a difficulty that all models share, and each model has its own luck with it.
"""

from typing import NamedTuple

import numpy
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from domain.evaluations.ranking import rank


class Scenario(NamedTuple):
    rates: tuple[float, ...]
    """The true pass rates, from the dearest model to the cheapest."""
    cases: int
    repeats: int = 1
    shared: float = 0.6
    """The share of the variance that comes from the case's difficulty."""


class Outcome(NamedTuple):
    """Each is a share of the trials, but the last."""

    cheapest_worse: float
    any_worse: float
    gap_too_small: float
    """The named model's true gap to the truly best was larger than stated."""
    mean_gap: float


SCENARIOS = [
    Scenario((0.8,) * 2, 100),
    Scenario((0.8,) * 3, 20),
    Scenario((0.8,) * 3, 100),
    Scenario((0.8,) * 3, 100, repeats=5),
    Scenario((0.8,) * 3, 1000),
    Scenario((0.8,) * 10, 100),
    Scenario((0.8, 0.8, 0.7), 100),
    Scenario((0.8, 0.8, 0.7), 100, repeats=5),
    Scenario((0.8, 0.8, 0.7), 400),
    Scenario((0.8, 0.8, 0.6), 100),
    Scenario((0.9, 0.75), 20, shared=1),
    Scenario((0.9, 0.8, 0.8, 0.8, 0.8), 100),
]


def _passes(scenario: Scenario, random: numpy.random.Generator) -> NDArray[numpy.int64]:
    shape, shared = (len(scenario.rates), scenario.cases), scenario.shared
    hardness = shared**0.5 * random.normal(size=scenario.cases) + (1 - shared) ** 0.5 * random.normal(
        size=shape
    )
    # Each try has noise of its own. The threshold allows for it, so that the true rates are as given.
    noise = 0.3
    threshold = ndtri(numpy.array(scenario.rates))[:, None] * (1 + noise**2) ** 0.5
    return numpy.asarray(random.binomial(scenario.repeats, ndtr((threshold - hardness) / noise)))


def simulate(scenario: Scenario, trials: int) -> Outcome:
    random, found = numpy.random.default_rng(0), []
    for _ in range(trials):
        passes = _passes(scenario, random)
        order = numpy.argsort(-passes.sum(axis=1)).tolist()
        ranks = dict(zip(order, rank(passes[order].tolist(), scenario.repeats), strict=True))
        kept = [model for model, each in ranks.items() if each.worse_than is None]
        stated, real = ranks[max(kept)].gap_at_most, max(scenario.rates) - scenario.rates[max(kept)]
        found.append((len(order) - 1 not in kept, len(kept) < len(order), real > stated, stated))
    return Outcome(*numpy.mean(found, axis=0).tolist())


def main() -> None:
    print("| True rates | Cases | Repeats | Cheapest called worse | Any | Gap too small | Mean gap |")
    for scenario in SCENARIOS:
        figures = " | ".join(f"{each:.1%}" for each in simulate(scenario, 2000))
        print(f"| {scenario.rates} | {scenario.cases} | {scenario.repeats} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
