"""A scoring: a judge grades the answers that people labelled. Its record, and its workflow's payloads."""

from typing import Literal

from domain.agents.definitions import ModelSettings
from domain.base import Model, Record, Slug
from domain.evaluations.usage import Usage
from domain.jobs import FEW_QUERIES, MODEL_CALLS, Activity, AgentWorkflowInput, Job
from domain.judges.agreement import Agreement

SCORE_JUDGE = "ScoreJudge"

ANSWERS_IN_A_SCORING = 1_000
"""What one workflow's history holds with ease. Another scoring goes on with the rest."""


class NewScoring(Model):
    judge: ModelSettings = ModelSettings()
    """By default, the workers' judge model."""


class Scoring(NewScoring, Job):
    model_config = Job.model_config

    status: Literal["running", "completed", "incomplete", "failed", "cancelled"] = "running"
    agent_id: str
    judge_digest: str | None = None
    """None until a worker has begun it."""
    total: int = 0
    """The answers that it asks about: those that have no grade from this judge yet."""
    graded: int = 0
    errors: int = 0
    usage: Usage = Usage()
    agreement: Agreement | None = None
    """Once it has ended: the judge's, on all of today's labels."""


class ScoreJudgeInput(NewScoring, AgentWorkflowInput):
    scoring_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class ScoringPlan(Record):
    scoring_id: str
    agent_id: str
    answers: int


class ScoredAnswer(Record):
    scoring_id: str
    position: int


BEGIN_SCORING = Activity[ScoreJudgeInput, ScoringPlan]("begin_scoring", FEW_QUERIES)
GRADE_LABELLED = Activity[ScoredAnswer, bool]("grade_labelled_answer", MODEL_CALLS)
"""False once the scoring has ended."""
FINISH_SCORING = Activity[str, Scoring]("finish_scoring", FEW_QUERIES)
CANCEL_SCORING = Activity[str, str]("cancel_scoring", FEW_QUERIES)
