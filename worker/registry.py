"""Everything that a worker hosts."""

import inspect
from collections.abc import Callable
from typing import Any

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.base import Activities
from activities.comparisons import ComparisonActivities
from activities.coverage import CoverageActivities
from activities.drafts import DraftActivities
from activities.erasures import ErasureActivities
from activities.evaluations import EvaluationActivities
from activities.generations import GenerationActivities
from activities.improvements import ImprovementActivities
from activities.llm.client import Models
from activities.model_comparisons import ModelComparisonActivities
from activities.monitoring import MonitoringActivities
from activities.proposals import ProposalActivities
from activities.runs import RunActivities
from activities.scorings import ScoringActivities
from activities.webhooks import WebhookActivities
from services.runtime.backend import Backend
from workflows.comparisons import CompareVersions
from workflows.coverage import MeasureCoverage
from workflows.drafts import DraftAgent
from workflows.erasures import EraseData
from workflows.evaluations import EvaluateAgent, EvaluateSamples
from workflows.generations import GenerateCases
from workflows.improvements import ImproveAgent
from workflows.model_comparisons import CompareModels
from workflows.monitoring import JudgeRuns
from workflows.proposals import ReviewProposal
from workflows.runs import RunAgent
from workflows.scorings import ScoreJudge
from workflows.webhooks import DeliverWebhook

WORKFLOWS: list[type] = [
    CompareModels,
    CompareVersions,
    DeliverWebhook,
    DraftAgent,
    EraseData,
    EvaluateAgent,
    EvaluateSamples,
    GenerateCases,
    ImproveAgent,
    JudgeRuns,
    MeasureCoverage,
    ReviewProposal,
    RunAgent,
    ScoreJudge,
]
ACTIVITIES: list[type[Activities]] = [
    ComparisonActivities,
    CoverageActivities,
    DraftActivities,
    ErasureActivities,
    EvaluationActivities,
    GenerationActivities,
    ImprovementActivities,
    ModelComparisonActivities,
    MonitoringActivities,
    ProposalActivities,
    RunActivities,
    ScoringActivities,
    WebhookActivities,
]
LIFECYCLES = {group.lifecycle.workflow: group.lifecycle for group in ACTIVITIES if group.lifecycle}

# The sandbox would import these afresh for each run, and they hold no state.
WORKFLOW_RUNNER = SandboxedWorkflowRunner(
    restrictions=SandboxRestrictions.default.with_passthrough_modules("domain", "pydantic", "pydantic_core")
)


def activities(backend: Backend, models: Models) -> list[Callable[..., Any]]:
    members = [
        each for group in ACTIVITIES for each in inspect.getmembers(group(backend, models), inspect.ismethod)
    ]
    return [method for name, method in members if not name.startswith("_")]
