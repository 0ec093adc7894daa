"""A comparison of two sides of an agent, and what it concludes."""

from typing import Literal

ROUND = 3
"""How often a round of resampling asks each case of each side."""

Verdict = Literal["regressed", "improved", "mixed", "no_change", "incomplete"]
Finding = Literal["broken", "fixed", "flaky", "unconfirmed"]
