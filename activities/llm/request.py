"""What an activity asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from activities.llm.slots import Slots
from domain.agents.definitions import ModelSettings
from domain.evaluations.providers import CallContext
from domain.evaluations.targets import Target
from domain.evaluations.usage import Account


@dataclass(frozen=True)
class Request:
    settings: ModelSettings
    messages: Sequence[dict[str, Any]]
    account: Account
    job_id: str
    """The job that shows what the call is waiting for."""
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, object] | None = None
    context: CallContext | None = None
    target: Target | None = None
    """It answers in the place of the settings' provider."""
    slots: Slots | None = None
    """The caller's own fixed concurrency."""
    evaluation_id: str | None = None
    """The evaluation, or the generation, in whose usage the call counts."""
    improvement_id: str | None = None
    """The improvement whose budget pays for the call."""
