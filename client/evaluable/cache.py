"""Keeps prompts in memory, and fresh. Only a process's first read of each waits for the service."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from queue import Empty, SimpleQueue

from evaluable.connection import Connection, path
from evaluable.disk import Disk
from evaluable.errors import EvaluableError, Refused, Unavailable
from evaluable.prompts import Served
from evaluable.threads import in_thread

Key = tuple[str, int | None]
"""An agent, and a version or None for what is live."""

_PATIENCE_SECONDS = 1
"""How long a first read waits for the service when there is a copy to fall back on."""

_log = logging.getLogger("evaluable")


class _Threads:
    """What belongs to one process. A forked child has none of its parent's threads."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.lock = threading.Lock()
        # Not an Event: the garbage collector calls `close` at any point, and only this `put` is reentrant.
        self.wake: SimpleQueue[None] = SimpleQueue()
        self.watched: set[Key] = set()
        """What is being kept fresh."""
        self._running: dict[object, Future[Served]] = {}

    def share(self, name: object, work: Callable[[], Served]) -> Future[Served]:
        """Starts the work, unless some of this name is running."""
        with self.lock:
            self._running = {each: future for each, future in self._running.items() if not future.done()}
            if name not in self._running:
                self._running[name] = in_thread(work)
            return self._running[name]


class PromptCache:
    def __init__(self, connection: Connection, disk: Disk, refresh: float) -> None:
        self._connection, self._disk, self._refresh = connection, disk, refresh
        self._prompts: dict[Key, Served] = {}
        self._failing: set[Key] = set()
        self._impatient_until = 0.0
        self._is_closed = False
        self._threads = _Threads()

    def _here(self) -> _Threads:
        """By the process's id, as a server that forks from C, such as uWSGI, runs none of Python's hooks."""
        if self._threads.pid != os.getpid():
            self._threads = _Threads()
        return self._threads

    def close(self) -> None:
        self._is_closed = True
        self._threads.wake.put(None)

    def peek(self, key: Key) -> Served | None:
        """From memory, if it is being kept fresh. It never waits for the disk or the service."""
        return self._prompts.get(key) if key in self._here().watched and not self._is_closed else None

    def load_aside(self, key: Key) -> Future[Served]:
        """One thread for all who wait, however long the service hangs."""
        return self._here().share(("load", key), lambda: self.load(key))

    def load(self, key: Key) -> Served:
        """From the service, or else the last known. From then on it is kept fresh."""
        stored = self._prompts.get(key) or self._disk.load(key)
        try:
            fetch = self._fetch_once(key, stored)
        except RuntimeError:  # From Python 3.12, no thread can start while the interpreter exits.
            return stored or self._fetch(key, None)
        served = self._await(key, fetch, stored)
        self._watch(key)
        return served

    def _await(self, key: Key, fetch: Future[Served], stored: Served | None) -> Served:
        wait = self._connection.timeout
        if stored:
            # An application with many prompts waits for a service that hangs once, not once for each.
            wait = 0 if time.monotonic() < self._impatient_until else min(wait, _PATIENCE_SECONDS)
        try:
            return fetch.result(wait)
        except TimeoutError:
            if wait:
                self._impatient_until = time.monotonic() + self._refresh
            error: EvaluableError = Unavailable(
                f"Evaluable at {self._connection.url} gave no answer in {wait:g} s."
            )
        except EvaluableError as failure:
            error = failure
        if not stored or _is_final(error):
            raise error
        self._note_failure(key, error)
        served = self._prompts.setdefault(key, stored)
        # A refusal that came just now has dropped the prompt, and must not be undone.
        if fetch.done() and _is_final(fetch.exception()):
            self._prompts.pop(key, None)
        return served

    def _fetch_once(self, key: Key, known: Served | None) -> Future[Served]:
        """Callers share one request, so an older answer cannot overwrite a newer one."""
        return self._here().share(key, lambda: self._fetch(key, known))

    def _fetch(self, key: Key, known: Served | None) -> Served:
        try:
            served = self._ask(key, known)
        except EvaluableError as error:
            if _is_final(error):
                self._disk.remove(key)
                if self._prompts.pop(key, None):
                    _log.error("The prompt of %s is no longer served: %s", key[0], error)
            raise
        self._disk.save(key, served)
        self._prompts[key] = served
        self._failing.discard(key)
        return served

    def _ask(self, key: Key, known: Served | None) -> Served:
        agent, version = key
        route, etag = path("agents", agent, "prompt"), known.etag if known else None
        if not (changed := self._connection.read_if_changed(route, etag, version=version)):
            assert known
            return known
        try:
            return Served(changed[0].decode(), changed[1])
        except ValueError:
            raise Refused(
                f"The answer from {self._connection.url} is no prompt. Is Evaluable there?"
            ) from None

    def _watch(self, key: Key) -> None:
        threads = self._here()
        with threads.lock, suppress(RuntimeError):
            if not threads.watched:
                # In no reader's context, or a tracer would add every check to that reader's trace.
                Context().run(in_thread, lambda: self._keep_fresh(threads))
            threads.watched.add(key)

    def _keep_fresh(self, threads: _Threads) -> None:
        while not self._is_closed:
            with suppress(Empty):
                threads.wake.get(timeout=min(self._refresh, threading.TIMEOUT_MAX / 2))
            for key in threads.watched.copy():
                if self._is_closed or not (known := self._prompts.get(key)):
                    continue
                try:
                    self._fetch_once(key, known).result(self._connection.timeout)
                except Exception as error:  # Whatever it is, the next round must still come.
                    if not _is_final(error):
                        self._note_failure(key, error)

    def _note_failure(self, key: Key, error: Exception) -> None:
        """Once for each outage."""
        if key not in self._failing:
            self._failing.add(key)
            _log.warning("Serving the last known prompt of %s: %s", key[0], str(error) or repr(error))


def _is_final(error: BaseException | None) -> bool:
    """Evaluable itself says that the token or the agent is gone. A proxy's 404, with no code, does not."""
    return isinstance(error, Refused) and error.status in (401, 403, 404) and error.code is not None
