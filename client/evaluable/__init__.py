"""The client of an Evaluable service."""

from importlib import import_module
from typing import TYPE_CHECKING

from evaluable.errors import (
    EvaluableError,
    InvalidSignature,
    MissingVariable,
    Refused,
    TargetNotLoaded,
    Unavailable,
)

__all__ = [
    "AsyncClient",
    "Client",
    "EvaluableError",
    "InvalidSignature",
    "MissingVariable",
    "Prompt",
    "Refused",
    "Target",
    "TargetNotLoaded",
    "Unavailable",
    "WebhookEvent",
    "verify_webhook",
]

if TYPE_CHECKING:
    from evaluable.async_client import AsyncClient
    from evaluable.client import Client
    from evaluable.prompts import Prompt
    from evaluable.targets.target import Target
    from evaluable.webhooks import WebhookEvent, verify_webhook
else:
    # Loaded on first use: every CLI command imports this package, and asyncio alone would slow it down.
    _MODULES = {
        "AsyncClient": "async_client",
        "Client": "client",
        "Prompt": "prompts",
        "Target": "targets.target",
        "WebhookEvent": "webhooks",
        "verify_webhook": "webhooks",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
