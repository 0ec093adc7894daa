"""What a list shows beside each of its rows."""

from domain.base import Record
from domain.verdicts.comparisons import Verdict
from domain.verdicts.evolution import Measurement


class Point(Measurement):
    """A version's latest measurement."""

    agent_id: str
    verdict: Verdict | None
    """Of the comparison with an earlier version that it started."""


class Standing(Record):
    """Where a proposal stands."""

    id: str
    agent_name: str
    agent_version: int
    comparison_status: str | None
    verdict: Verdict | None
    cases: int | None
