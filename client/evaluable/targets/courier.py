"""Fetches a job's calls from the service, and brings back their targets' answers."""

import secrets
import threading
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from queue import SimpleQueue

from evaluable.connection import Connection, Json, path
from evaluable.errors import EvaluableError, Unavailable
from evaluable.targets.backends import Backend, started
from evaluable.targets.target import REPLY_BYTES, Target
from evaluable.threads import in_thread

_ANSWERS_AT_ONCE = 200


@contextmanager
def serving(
    api: Connection,
    route: str,
    request: Json,
    targets: Collection[Target],
    on_failure: Callable[[Exception], object],
    loop: AbstractEventLoop | None = None,
) -> Iterator["Courier"]:
    """Starts a job, or takes it over. Targets start first, so one that cannot load leaves no record."""
    with ExitStack() as stack:
        backends = {each.name: stack.enter_context(started(each, loop)) for each in targets}
        # A name alone does not tell two functions apart. With a key of its own, no other request is the same.
        is_unknown = any(callable(each.code) and not each.revision for each in targets)
        job = api.call("POST", route, request, {"Idempotency-Key": secrets.token_hex()} if is_unknown else {})
        courier = Courier(api, route, job, backends, on_failure)
        stack.callback(courier.stop)
        yield courier


class Courier:
    """It has threads of its own, so that the leases are renewed however busy a target is."""

    def __init__(
        self,
        api: Connection,
        route: str,
        job: Json,
        backends: Mapping[str, Backend],
        on_failure: Callable[[Exception], object],
    ) -> None:
        self.job, self.route = job, route + path(job["id"])
        self._api, self._backends, self._on_failure = api, backends, on_failure
        self._stopping = threading.Event()
        self._held: dict[str, Future[Json]] = {}
        self._answers: SimpleQueue[Json | None] = SimpleQueue()
        self._threads = [in_thread(partial(self._guard, work)) for work in (self._fetch, self._deliver)]

    def cancel(self) -> bool:
        """Cancels the job, and says whether the service did."""
        with suppress(EvaluableError):
            self._api.post(f"{self.route}/cancel")
            return True
        return False

    def stop(self) -> None:
        self._stopping.set()
        self._answers.put(None)
        wait(self._threads, 2)
        for call_id in self._held.copy():
            self._drop(call_id)

    def _guard(self, work: Callable[[], None]) -> None:
        """If it cannot go on it cancels the job, which the caller would otherwise wait for in vain."""
        try:
            work()
        except Exception as error:
            if not self._stopping.is_set():
                self._stopping.set()
                self._on_failure(error)
                self.cancel()

    def _fetch(self) -> None:
        while True:
            fetched = self._post("target-calls", {"job_id": self.job["id"], "holding": [*self._held.copy()]})
            if fetched.get("status") != "running" or self._stopping.is_set():
                return
            for call_id in fetched["withdrawn"]:
                self._drop(call_id)
            for call in fetched["calls"]:
                if call["id"] not in self._held:
                    reply = self._held[call["id"]] = self._backends[call["target"]](call)
                    reply.add_done_callback(partial(self._collect, call["id"]))

    def _collect(self, call_id: str, reply: Future[Json]) -> None:
        if not reply.cancelled():
            said = reply.result()
            # One character past the limit is enough for the service to say that the reply is too large.
            self._answers.put(said | {"id": call_id, "body": said["body"][: REPLY_BYTES + 1]})

    def _deliver(self) -> None:
        """Whatever is answered while one batch is on its way goes into the next."""
        batch: list[Json] = []
        size = 0
        while answer := self._answers.get():
            batch.append(answer)
            size += len(answer["body"])
            if self._answers.empty() or len(batch) == _ANSWERS_AT_ONCE or size >= REPLY_BYTES:
                self._post("target-answers", {"answers": batch})
                for each in batch:
                    self._drop(each["id"])
                batch, size = [], 0

    def _drop(self, call_id: str) -> None:
        if reply := self._held.pop(call_id, None):
            reply.cancel()

    def _post(self, name: str, body: Json) -> Json:
        """Waits out an outage. The caller, who follows the job, gives up on a long one."""
        while not self._stopping.is_set():
            with suppress(Unavailable):
                return self._api.post(path("agents", self.job["agent_id"], name), body)
            self._stopping.wait(0.5)
        return {}
