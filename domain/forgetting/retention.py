"""How long records are kept."""

from typing import Annotated

from pydantic import Field

from domain.base import Model

LONGEST_DAYS = 36_500
Days = Annotated[int, Field(ge=1, le=LONGEST_DAYS)]


class Retention(Model):
    """In days, and null for good. A change leaves alone what it does not name."""

    traffic_days: Days | None = 30
    run_days: Days | None = None
    """Of the runs that the service executed."""
    evaluation_days: Days | None = None
    """Of an evaluation's answers. Its totals stay."""
