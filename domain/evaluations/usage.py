"""Tokens and their cost."""

from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from domain.base import Model, Record, Text


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that the provider read from its cache."""
    reasoning_tokens: int = 0
    """The part of the output that is not in the reply."""
    cost: float | None = None
    """Of the calls whose price is known, in dollars unless the providers' configuration has others."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            cost=sum(costs) if costs else None,
        )

    @property
    def cost_text(self) -> str:
        return cost_text(self.cost) if self.calls else "0"


def rounded_cost(cost: float) -> Decimal:
    """To at least three significant digits, so that a small cost does not read as none."""
    return Decimal(f"{cost:.3g}" if cost < 1 else f"{cost:.2f}")


def cost_text(cost: float | None) -> str:
    return "unknown" if cost is None else f"{rounded_cost(cost):f}"


Purpose = Literal["evaluation", "judge", "draft", "run", "improvement", "generation"]


class Account(NamedTuple):
    """Whom a model call is charged to."""

    purpose: Purpose
    agent_id: str | None
    org_unit_id: str | None


class Charge(NamedTuple):
    account: Account
    provider: str
    model: str
    evaluation_id: str | None
    usage: Usage


class UsageQuery(Model):
    agent_id: Text | None = None
    since: date | None = None
    """The first day, in UTC. By default, 30 days ago."""
    until: date | None = None


class UsageLine(Usage):
    day: date
    agent_id: str | None
    purpose: Purpose


class UsageReport(Record):
    usage: list[UsageLine]
    total: Usage
