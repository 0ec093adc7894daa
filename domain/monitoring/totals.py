"""What a version's runs add up to."""

from collections.abc import Mapping

from domain.runs.runs import RunStatistics

NO_VERSION = 0
"""Stands for the version of traffic that named its agent and no version."""


class RunTotals(RunStatistics):
    """Deleted runs still count."""

    rated: int = 0
    bad: int = 0
    """Of the rated."""
    judged: int = 0
    broken: int = 0
    """Of the judged, those that broke a rule."""
    cost: float | None = None
    """Of the runs that have ended and whose price is known."""
    mean_cost: float | None = None
    mean_latency_ms: float | None = None

    @classmethod
    def of(cls, sums: Mapping[str, float]) -> "RunTotals":
        def mean(name: str, count: str) -> float | None:
            return sums[name] / sums[count] if sums[count] else None

        derived = {
            "mean_turns": mean("turns", "ended"),
            "cost": sums["cost"] if sums["priced"] else None,
            "mean_cost": mean("cost", "priced"),
            "mean_latency_ms": mean("latency_ms", "timed"),
        }
        return cls.model_validate({**sums, **derived})
