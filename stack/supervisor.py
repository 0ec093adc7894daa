"""Supervised child processes: restarted when they die, with leftovers killed before each start."""

import asyncio
import os
import shutil
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from domain.errors import Unavailable
from stack.ports import HOST

# Marks a child and its descendants as ours. A pid cannot do that, because pids are reused.
OWNER_VARIABLE = "EVALUABLE_STACK_CHILD"
QUICK_DEATH_SECONDS = 10
QUICK_DEATHS_ALLOWED = 4
# Exit statuses after SIGKILL: the usual one, and a wrapper's.
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
START_SECONDS = 180
STOP_SECONDS = 20
LOG_BYTES = 16 * 2**20
LOG_CHECK_SECONDS = 5


class ChildProcess:
    """A context manager that keeps one command running, with its log and its pid under the data folder."""

    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    inherited: Sequence[int] = ()
    """Descriptors of ours that the child gets."""

    def __init__(
        self, name: str, folder: Path, command: Sequence[str | Path], environment: Mapping[str, str]
    ) -> None:
        self.name = name
        self.log = folder / "logs" / f"{name}.log"
        self._pid_file = folder / "run" / f"{name}.pid"
        self._command = command
        self._environment = {**environment, OWNER_VARIABLE: str(self._pid_file)}

    async def __aenter__(self) -> Self:
        for file in self.log, self._pid_file:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            await self._start()
        except BaseException:
            await self._end_leftovers()
            raise
        self._restarter = asyncio.create_task(self._keep_running())
        self._rotator = asyncio.create_task(self._keep_log_short())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._restarter.cancel()
        self._rotator.cancel()
        await asyncio.gather(self._restarter, self._rotator, return_exceptions=True)
        try:
            with suppress(ProcessLookupError, TimeoutError):
                if self._process.returncode is None:
                    os.kill(self._pid, self.stop_signal)
                await asyncio.wait_for(self._process.wait(), STOP_SECONDS)
        finally:
            await self._end_leftovers()
            await self._process.wait()

    async def watch(self) -> None:
        """Never returns; raises when the child keeps dying."""
        await asyncio.shield(self._restarter)

    async def until(self, ready: Callable[[], Awaitable[bool]]) -> None:
        began = time.monotonic()
        while not await ready():
            if self._restarter.done():
                await self._restarter
            if (waited := time.monotonic() - began) > START_SECONDS:
                raise Unavailable(
                    "{name} did not become ready. The end of {log}:\n{tail}", **self._log_tail()
                )
            # On a busy machine, asking often would slow the start that it waits for.
            await asyncio.sleep(min(0.05 + waited / 20, 0.5))

    async def listens(self, port: int) -> bool:
        """Checks the child's own sockets, because another program may have taken the port first."""
        try:
            connections = psutil.Process(self._pid).net_connections("tcp")
        except psutil.Error:
            return False
        return any(each.status == psutil.CONN_LISTEN and each.laddr[1:] == (port,) for each in connections)

    def owns(self, process: psutil.Process) -> bool:
        return process.environ().get(OWNER_VARIABLE) == str(self._pid_file)

    def prepare(self) -> None:
        """Called before each start, once all processes of the last one have exited."""

    async def server_pid(self, launched: asyncio.subprocess.Process) -> int:
        return launched.pid

    async def _start(self) -> None:
        await self._end_leftovers()
        self.prepare()
        with self.log.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches only us and we choose the order of stopping.
            self._process = await asyncio.create_subprocess_exec(
                *self._command,
                env=self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self.inherited,
                start_new_session=True,
            )
        self._pid = self._process.pid
        self._pid = await self.server_pid(self._process)
        write_private(self._pid_file, f"{self._pid}\n")

    async def _keep_running(self) -> None:
        quick_deaths = 0
        while True:
            started = time.monotonic()
            status = await self._process.wait()
            failed_to_start = status not in KILLED and time.monotonic() - started < QUICK_DEATH_SECONDS
            quick_deaths = quick_deaths + 1 if failed_to_start else 0
            if quick_deaths >= QUICK_DEATHS_ALLOWED:
                raise Unavailable("{name} keeps stopping. The end of {log}:\n{tail}", **self._log_tail())
            with suppress(OSError):  # stderr may be closed.
                print(f"{self.name} stopped with status {status}; starting it again.", file=sys.stderr)
            await asyncio.sleep(0.2 * quick_deaths)
            await self._start()

    async def _keep_log_short(self) -> None:
        while True:
            with suppress(OSError):  # The log may have been deleted, or the disk be full.
                if self.log.stat().st_size > LOG_BYTES:
                    await asyncio.to_thread(_rotate, self.log)
            await asyncio.sleep(LOG_CHECK_SECONDS)

    async def _end_leftovers(self) -> None:
        await _kill_all(self.owns)
        self._pid_file.unlink(missing_ok=True)

    def _log_tail(self) -> dict[str, Any]:
        lines = self.log.read_text(errors="replace").splitlines()
        return {"name": self.name, "log": str(self.log), "tail": "\n".join(lines[-20:])}


def _rotate(log: Path) -> None:
    """Copies and truncates, because the child keeps the file open. It appends, so it goes on at the start."""
    with log.open("r+b") as current, log.with_suffix(".log.1").open("wb") as earlier:
        shutil.copyfileobj(current, earlier)
        current.truncate(0)


async def first_child(wrapper: asyncio.subprocess.Process) -> int:
    """The pid of the server that a wrapper forks, or the wrapper's own if it ends first."""
    with suppress(psutil.NoSuchProcess):
        while wrapper.returncode is None:
            if forked := psutil.Process(wrapper.pid).children():
                return forked[0].pid
            await asyncio.sleep(0.01)
    return wrapper.pid


async def end_leftovers(folder: Path) -> None:
    """End whatever a killed stack left running in this folder. The caller holds the folder's lock."""
    await _kill_all(lambda process: Path(process.environ().get(OWNER_VARIABLE, "")).parent == folder / "run")
    for pid_file in folder.glob("run/*.pid"):
        pid_file.unlink()


async def _kill_all(owned: Callable[[psutil.Process], bool]) -> None:
    def is_leftover(process: psutil.Process) -> bool:
        try:
            return process.uids().real == os.getuid() and owned(process)
        except (psutil.Error, OSError):
            return False

    while leftovers := list(filter(is_leftover, psutil.process_iter())):
        for process in leftovers:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        while any(map(_holds_resources, leftovers)):
            await asyncio.sleep(0.02)


def _holds_resources(process: psutil.Process) -> bool:
    """A process shows as a zombie once its first thread ends, while the others still hold its ports."""
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def environment_without(*prefixes: str) -> dict[str, str]:
    """Our environment without variables that have these prefixes, and with loopback added to no_proxy."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")
    if direct != "*":
        environment["no_proxy"] = environment["NO_PROXY"] = f"{direct},{HOST}" if direct else HOST
    return environment


def write_private(path: Path, text: str) -> None:
    """Writes a file atomically, readable only by its owner."""
    partial = path.with_name(f"{path.name}.partial")
    partial.touch(mode=0o600)
    partial.write_text(text)
    partial.replace(path)


async def run_to_end(
    name: str, *command: str | Path, environment: Mapping[str, str], input: str = ""
) -> None:
    process = await asyncio.create_subprocess_exec(
        *command,
        env=environment,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, stderr = await process.communicate(input.encode())
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode:
        cause = stderr.decode(errors="replace").strip()[-2000:]
        raise Unavailable("{name} failed: {cause}", name=name, cause=cause)
