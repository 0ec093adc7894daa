"""Counts and logs each request, and serves Prometheus."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPMethod

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.caller import PREFIX, SignedIn
from domain.metrics import Totals
from services.runtime import metrics

log = logging.getLogger(__name__)
router = APIRouter(include_in_schema=False)

_DURATION = Histogram(
    "evaluable_http_request_duration_seconds",
    "Time until the response began.",
    ("method", "route", "status"),
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)


@router.get("/metrics")
async def serve_metrics(caller: SignedIn) -> Response:
    shared = _DatabaseMetrics(await caller.read(metrics.totals))
    return Response(generate_latest() + generate_latest(shared), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _DatabaseMetrics:
    """Metrics read from the database, so every API process reports the same values."""

    totals: Totals

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("evaluable_workers", "Workers heard from lately.", self.totals.workers)
        count = GaugeMetricFamily("evaluable_open_jobs", "Records that have not ended.", labels=["workflow"])
        age = GaugeMetricFamily("evaluable_oldest_job_seconds", "Age of the oldest.", labels=["workflow"])
        for jobs in self.totals.jobs:
            count.add_metric([jobs.workflow], jobs.count)
            age.add_metric([jobs.workflow], jobs.oldest_seconds)
        labels = ["provider", "purpose"]
        calls = CounterMetricFamily("evaluable_model_calls", "Calls that were answered.", labels=labels)
        tokens = CounterMetricFamily("evaluable_model_tokens", "Their tokens.", labels=[*labels, "direction"])
        for spent in self.totals.spending:
            calls.add_metric([spent.provider, spent.purpose], spent.calls)
            tokens.add_metric([spent.provider, spent.purpose, "input"], spent.input_tokens)
            tokens.add_metric([spent.provider, spent.purpose, "output"], spent.output_tokens)
        yield from (count, age, calls, tokens)


class ObserveRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = time.perf_counter(), scope["type"] != "http"

        async def send_observed(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                _observe(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._app(scope, receive, send_observed)
        except Exception:
            if not answered:
                _observe(scope, 500, time.perf_counter() - began)
            raise


def _observe(scope: Scope, status: int, seconds: float) -> None:
    # Label with route patterns and known methods only, so callers cannot add series or inject log text.
    route = getattr(scope.get("route"), "path", None) or "other"
    if scope["path"].startswith(PREFIX) and route != "other":
        route = PREFIX + route
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    _DURATION.labels(method, route, status).observe(seconds)
    level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
    if log.isEnabledFor(level):
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        fields["subject"] = scope["state"].get("subject")
        log.log(level, "%s %s %s", method, route, status, extra={"http": fields})
