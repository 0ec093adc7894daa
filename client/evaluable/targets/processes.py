"""A function in a process of its own, which `host.py` runs."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from evaluable.connection import Json
from evaluable.errors import TargetNotLoaded
from evaluable.targets import host
from evaluable.threads import in_thread

_IMPORT_SECONDS = 120
_GONE = {"status": 502, "body": "The target cannot be reached: its process has ended."}


@contextmanager
def started(address: str, python: str | None) -> Iterator[Callable[[Json], Future[Json]]]:
    if not (program := shutil.which(python or sys.executable)):
        raise TargetNotLoaded(f"There is no Python at {python}.")
    function, pipe = Path(address), subprocess.PIPE
    # Not resolved: a virtual environment is known by the path of its link.
    command = [str(Path(program).absolute()), "-P", host.__file__, function.name]
    # In its own process group, so that Ctrl-C reaches only the caller.
    process = subprocess.Popen(
        command, cwd=function.parent, stdin=pipe, stdout=pipe, text=True, process_group=0
    )
    assert process.stdin
    assert process.stdout
    pipes = _Pipes(process.stdin, process.stdout)
    try:
        if not pipes.wait_until_ready():
            hint = "" if python else " If its packages are elsewhere, name their Python (--target-python)."
            raise TargetNotLoaded(f"The target {address} could not be loaded by {program}.{hint}")
        yield pipes.call
    finally:
        pipes.close()
        try:
            process.wait(1)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class _Pipes:
    """A thread for each direction, so that a function that is busy never blocks the courier."""

    def __init__(self, calls: IO[str], answers: IO[str]) -> None:
        self._numbers = count()
        self._outgoing: SimpleQueue[Json | None] = SimpleQueue()
        self._pending: dict[int, Future[Json]] = {}
        self._ready: Future[bool] = Future()
        self._has_ended = False
        in_thread(lambda: self._write(calls))
        in_thread(lambda: self._read(answers))

    def wait_until_ready(self) -> bool:
        try:
            return self._ready.result(_IMPORT_SECONDS)
        except TimeoutError:
            return False

    def close(self) -> None:
        self._outgoing.put(None)

    def call(self, call: Json) -> Future[Json]:
        number, future = next(self._numbers), Future[Json]()
        self._pending[number] = future
        self._outgoing.put({"id": number, "body": call["body"]})
        future.add_done_callback(lambda _: self._withdraw(number))
        if self._has_ended:
            self._settle(number, _GONE)
        return future

    def _withdraw(self, number: int) -> None:
        if self._pending.pop(number, None):
            self._outgoing.put({"id": number})

    def _settle(self, number: int, reply: Json) -> None:
        if future := self._pending.pop(number, None):
            with suppress(InvalidStateError):  # It was withdrawn just now.
                future.set_result(reply)

    def _write(self, calls: IO[str]) -> None:
        with suppress(OSError), calls:
            while message := self._outgoing.get():
                print(json.dumps(message), file=calls, flush=True)

    def _read(self, answers: IO[str]) -> None:
        try:
            with answers:
                # A wrapper around the interpreter may print something first.
                self._ready.set_result(any(line.endswith(host.READY) for line in answers))
                for reply in map(json.loads, answers):
                    self._settle(reply.pop("id"), reply)
        finally:
            self._has_ended = True
            for number in self._pending.copy():
                self._settle(number, _GONE)
