"""The client for code that is not async."""

import os
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from evaluable.cache import PromptCache
from evaluable.connection import Connection, Json, given, path
from evaluable.disk import Disk, default_folder
from evaluable.prompts import Prompt

if TYPE_CHECKING:
    from evaluable.targets.jobs import Job
    from evaluable.targets.target import TargetLike
    from evaluable.workflows import Comparison, Evaluation

_JOB_TIMEOUT_SECONDS = 120


class BaseClient:
    """What the sync and the async client share."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        refresh: float = 10,
        timeout: float = 10,
        cache_dir: str | os.PathLike[str] | Literal[False] | None = None,
    ) -> None:
        """Make one, and keep it. `url` and `token` default to EVALUABLE_URL and EVALUABLE_TOKEN.

        `refresh` is the seconds between checks for a new prompt, and `timeout` those to wait for the service.
        `cache_dir` holds the last good prompts; False keeps them off the disk.
        """
        url = os.environ.get("EVALUABLE_URL") if url is None else url
        token = os.environ.get("EVALUABLE_TOKEN") if token is None else token
        if not url or not token:
            raise ValueError("Give a url and a token, or set EVALUABLE_URL and EVALUABLE_TOKEN.")
        if not (refresh > 0 and timeout > 0):
            raise ValueError("refresh and timeout must be more than 0 seconds.")
        self._api = api = Connection(url, token, timeout)
        folder = (
            default_folder() if cache_dir is None else Path(cache_dir).expanduser() if cache_dir else None
        )
        self._cache = PromptCache(api, Disk(folder, api.url, api.token), refresh)
        # The refreshing thread holds only the cache, so a client that is dropped takes its thread with it.
        weakref.finalize(self, self._cache.close).atexit = False

    def close(self) -> None:
        """Stops refreshing prompts, so later reads ask the service. There is no need to call it at exit."""
        self._cache.close()

    def _send_feedback(
        self, agent: str, trace_id: str | int | None, run_id: str | None, good: bool, comment: str | None
    ) -> Json:
        if (trace_id is None) == (run_id is None):
            raise ValueError("Give either trace_id or run_id.")
        if isinstance(trace_id, int):
            if not 0 < trace_id < 2**128:
                raise ValueError("trace_id is not a trace's id. OpenTelemetry gives 0 outside a span.")
            trace_id = f"{trace_id:032x}"
        body = given(trace_id=trace_id, run_id=run_id, good=good, comment=comment)
        return self._api.post(path("agents", agent, "feedback"), body)

    def _job(self, agent: str) -> "Job":
        # An application that only reads prompts never loads asyncio or subprocess.
        from evaluable.targets.jobs import Job

        api = self._api
        return Job(Connection(api.url, api.token, max(api.timeout, _JOB_TIMEOUT_SECONDS)), agent)


class Client(BaseClient):
    """Threads can share one, and so can processes that fork after it was made."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def prompt(
        self, agent: str, vars: Mapping[str, str] | None = None, *, version: int | None = None
    ) -> Prompt:
        """What is live, or a version. Only the first read waits; the others come from memory."""
        key = agent, version
        return Prompt(self._cache.peek(key) or self._cache.load(key), vars or {})

    def feedback(
        self,
        agent: str,
        *,
        good: bool,
        trace_id: str | int | None = None,
        run_id: str | None = None,
        comment: str | None = None,
    ) -> Json:
        """Rates a trace, which need not have arrived yet, or a run. It has been stored when this returns."""
        return self._send_feedback(agent, trace_id, run_id, good, comment)

    def evaluate(self, agent: str, target: "TargetLike", **options: Any) -> "Evaluation":
        """Evaluates your code on the agent's suite, and waits. `options` are those of `POST /evaluations`."""
        return cast("Evaluation", self._job(agent).evaluate(target, options))

    def compare(
        self,
        agent: str,
        base: "TargetLike | None",
        candidate: "TargetLike",
        *,
        base_version: int | Literal["live"] = "live",
        version: int | Literal["live"] = 0,
        **options: Any,
    ) -> "Comparison":
        """Tells whether `candidate` is really worse than `base`, or with None, than the agent's provider.

        Version 0 is the latest. `options` are those of `POST /comparisons`.
        """
        return cast("Comparison", self._job(agent).compare(base, candidate, base_version, version, options))
