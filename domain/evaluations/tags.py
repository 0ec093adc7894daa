"""An evaluation's results by the tags of their cases."""

from pydantic import Field, computed_field

from domain.base import Record
from domain.evaluations.intervals import pass_rate

MOST_TAGS = 100


class TagResults(Record):
    tag: str
    cases: int
    passed: int
    failed: int
    errors: int
    """These three count samples, as the evaluation's do."""
    interval: tuple[float, float] | None

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float | None:
        return pass_rate(self.passed, self.failed)


class TagBreakdown(Record):
    tags: list[TagResults] = Field(default_factory=list)
    """Those with the most cases first. A case counts under each of its tags."""
    left_out: int = 0
    """How many more tags there are."""
