"""The client for asyncio. Its methods are `Client`'s, and never block the event loop."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast

from evaluable.client import BaseClient
from evaluable.connection import Json
from evaluable.prompts import Prompt
from evaluable.threads import in_thread

if TYPE_CHECKING:
    from evaluable.targets.jobs import Job
    from evaluable.targets.target import TargetLike
    from evaluable.workflows import Comparison, Evaluation

T = TypeVar("T")

_CANCEL_SECONDS = 5


class AsyncClient(BaseClient):
    """It belongs to no event loop, so it can be made at import."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.close()

    async def prompt(
        self, agent: str, vars: Mapping[str, str] | None = None, *, version: int | None = None
    ) -> Prompt:
        """What is live, or a version. Only the first read waits; the others come from memory."""
        key = agent, version
        served = self._cache.peek(key) or await asyncio.wrap_future(self._cache.load_aside(key))
        return Prompt(served, vars or {})

    async def feedback(
        self,
        agent: str,
        *,
        good: bool,
        trace_id: str | int | None = None,
        run_id: str | None = None,
        comment: str | None = None,
    ) -> Json:
        """Rates a trace, which need not have arrived yet, or a run. It has been stored when this returns."""
        return await _aside(lambda: self._send_feedback(agent, trace_id, run_id, good, comment))

    async def evaluate(self, agent: str, target: "TargetLike", **options: Any) -> "Evaluation":
        """As `Client.evaluate`. An async function runs on the caller's loop. Cancelling cancels the job."""
        return cast("Evaluation", await self._run(agent, lambda job: job.evaluate(target, options)))

    async def compare(
        self,
        agent: str,
        base: "TargetLike | None",
        candidate: "TargetLike",
        *,
        base_version: int | Literal["live"] = "live",
        version: int | Literal["live"] = 0,
        **options: Any,
    ) -> "Comparison":
        """As `Client.compare`. An async function runs on the caller's loop. Cancelling cancels the job."""
        ended = await self._run(
            agent, lambda job: job.compare(base, candidate, base_version, version, options)
        )
        return cast("Comparison", ended)

    async def _run(self, agent: str, work: Callable[["Job"], Json]) -> Json:
        job = self._job(agent)
        job.loop = asyncio.get_running_loop()
        running = _aside(lambda: work(job))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            job.is_abandoned = True
            # The program may be about to exit, and the service must hear of it first.
            await asyncio.wait([running], timeout=_CANCEL_SECONDS)
            raise


def _aside(work: Callable[[], T]) -> asyncio.Future[T]:
    """Not in the loop's executor: a service that hangs would take up the application's own threads."""
    return asyncio.wrap_future(in_thread(work))
