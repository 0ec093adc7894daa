"""What a tool says of one evaluation."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    seconds: float
    """The whole command, start-up included."""
    passed: int
    failed: int
    resources: dict[str, float] = field(default_factory=dict)
    """By column heading."""
