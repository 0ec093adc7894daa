"""The layout of the pass-rate chart. Coordinates are percentages, so it fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from domain.verdicts.evolution import EvolutionRow


@dataclass(frozen=True)
class Chart:
    steps: list[EvolutionRow]
    """Oldest first."""
    floor: float

    @property
    def ticks(self) -> list[float]:
        count = 4 if self.floor in (0.2, 0.6, 0.8) else 3 if self.floor == 0.4 else 5
        return [self.floor + (1 - self.floor) * index / count for index in range(count + 1)]

    @property
    def links(self) -> list[tuple[EvolutionRow, EvolutionRow]]:
        """Only versions that were measured in the same way are joined."""
        measured = {step.version: step for step in self.steps if step.pass_rate is not None}
        return [
            (measured[step.compared_with], step)
            for step in measured.values()
            if step.compared_with in measured
        ]

    def x(self, step: EvolutionRow) -> str:
        return f"{100 * (step.version - self.steps[0].version + 0.5) / len(self.steps):.2f}%"

    def y(self, rate: float) -> str:
        return f"{100 * (1 - rate) / (1 - self.floor):.2f}%"


def chart(newest_first: Sequence[EvolutionRow]) -> Chart | None:
    lows = [
        min([step.pass_rate, *(step.interval or ())]) for step in newest_first if step.pass_rate is not None
    ]
    return Chart(list(reversed(newest_first)), min(math.floor(min(lows) * 5), 4) / 5) if lows else None
