"""Puts the routes together."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI

from api import errors, metrics
from api.caller import PREFIX
from api.limits import RequestLimits
from api.queries import refuse_unknown_keys
from api.routes import (
    agents,
    comparisons,
    coverage,
    drafts,
    evaluations,
    events,
    forgetting,
    health,
    improvements,
    judges,
    model_comparisons,
    monitoring,
    proposals,
    releases,
    resources,
    runs,
    starters,
    suggestions,
    suite_history,
    suites,
    targets,
    traffic,
    usage,
    users,
    versions,
    webhooks,
)
from api.web import Pages
from services.runtime import tracing
from services.runtime.backend import Backend
from services.traffic.traces import Intake

# Order matters: /agents/drafts and /agents/builtins must match before /agents/{agent_id}.
_OF_AGENTS = (drafts, starters, agents, releases, versions, suites, evaluations, comparisons, proposals)
ROUTERS = [
    each.router
    for each in (
        *_OF_AGENTS,
        suite_history,
        targets,
        improvements,
        coverage,
        model_comparisons,
        judges,
        suggestions,
        runs,
        traffic,
        monitoring,
        events,
        usage,
        users,
        webhooks,
        forgetting,
    )
] + resources.ROUTERS


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with Backend.connect() as app.state.backend:
        app.state.intake = Intake(app.state.backend)
        # Start-up objects are never freed, so spare the garbage collector from scanning them.
        gc.freeze()
        yield


def create_app() -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="Evaluable",
        version=version("evaluable"),
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        telemetry={
            "auto_configure": False,
            "metrics": False,
            "logs": False,
            "tracing": tracing.is_wanted(),
            # A span holds the query string, and a page's may hold a sign-in code.
            "exclude": lambda scope: not scope["path"].startswith(PREFIX),
        },
    )
    for router in ROUTERS:
        app.include_router(
            router, prefix=PREFIX, responses=errors.RESPONSES, dependencies=[Depends(refuse_unknown_keys)]
        )
    app.include_router(traffic.otlp_router)
    app.include_router(health.router)
    app.include_router(metrics.router)
    app.router.default = Pages()
    app.add_middleware(RequestLimits)
    app.add_middleware(metrics.ObserveRequests)
    errors.install(app)
    return app
