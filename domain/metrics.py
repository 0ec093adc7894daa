"""What monitoring is told of the whole service. It names no agent, user or org unit."""

from domain.base import Record


class OpenJobs(Record):
    workflow: str
    count: int
    oldest_seconds: float


class Spending(Record):
    provider: str
    purpose: str
    calls: int
    input_tokens: int
    output_tokens: int


class Totals(Record):
    workers: int
    jobs: list[OpenJobs]
    spending: list[Spending]
