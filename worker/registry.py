"""Everything that a worker hosts."""

import inspect
from collections.abc import Callable
from typing import Any

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.comparisons import ComparisonActivities
from activities.drafts import DraftActivities
from activities.evaluations import EvaluationActivities
from activities.improvements import ImprovementActivities
from activities.llm.client import Models
from activities.proposals import ProposalActivities
from activities.runs import RunActivities
from services.runtime.backend import Backend
from workflows.comparisons import CompareVersions
from workflows.drafts import DraftAgent
from workflows.evaluations import EvaluateAgent, EvaluateSamples
from workflows.improvements import ImproveAgent
from workflows.proposals import ReviewProposal
from workflows.runs import RunAgent

WORKFLOWS: list[type] = [
    CompareVersions,
    DraftAgent,
    EvaluateAgent,
    EvaluateSamples,
    ImproveAgent,
    ReviewProposal,
    RunAgent,
]

# The sandbox would import these afresh for each run, and they hold no state.
WORKFLOW_RUNNER = SandboxedWorkflowRunner(
    restrictions=SandboxRestrictions.default.with_passthrough_modules("domain", "pydantic", "pydantic_core")
)


def activities(backend: Backend, models: Models) -> list[Callable[..., Any]]:
    """The public methods of these objects."""
    groups = [
        ComparisonActivities(backend, models),
        DraftActivities(backend, models),
        EvaluationActivities(backend, models),
        ImprovementActivities(backend, models),
        ProposalActivities(backend),
        RunActivities(backend, models),
    ]
    members = [member for group in groups for member in inspect.getmembers(group, inspect.ismethod)]
    return [method for name, method in members if not name.startswith("_")]
