"""Judging a share of an agent's runs: the settings, the budget, and the workflow's payloads."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from domain.agents.definitions import ModelSettings
from domain.base import Model, Record, Slug, Translatable
from domain.jobs import FEW_QUERIES, MODEL_CALLS, Activity

JUDGE_RUNS = "JudgeRuns"

WAITS_FOR = timedelta(days=1)
"""How long a run that was drawn may wait to be judged."""
PAUSE = timedelta(minutes=10)
"""After the judge's provider has refused or gone silent."""
TRIES = 3


class MonitoringSettings(Model):
    """In a request, what is left out stays as it is."""

    share: Annotated[float, Field(ge=0, le=1)] = 0
    """Of new runs, to be judged. 0 is off."""
    daily_budget: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The most runs to judge in a day (UTC)."""
    judge: ModelSettings = ModelSettings()


class Monitoring(MonitoringSettings, Record):
    spent_today: int = 0
    """Of the budget."""
    failed_today: int = 0
    """The runs among those that the judge could not judge."""
    error: Translatable | None = None
    """The judge's last failure, for a day or until the settings are saved."""
    failed_at: datetime | None = None
    paused_until: datetime | None = None


class JudgeRunsInput(Model):
    agent_id: Slug


class Drawn(Record):
    run_ids: list[str]


def workflow_id(agent_id: str) -> str:
    """An agent has one such workflow at a time, which is why no run is judged twice."""
    return f"judge-runs-{agent_id}"


DRAW_RUNS = Activity[str, Drawn]("draw_runs", FEW_QUERIES)
JUDGE_RUN = Activity[str, bool]("judge_run", MODEL_CALLS)
