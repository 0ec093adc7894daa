"""Measuring and killing a command's processes."""

import asyncio
import os
import signal
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

import psutil

_TICK_SECONDS = 0.2
_scanning = threading.Lock()


async def next_usage(pid: int) -> tuple[int, int]:
    """After a short wait, the bytes of memory and the threads of a process's descendants."""
    await asyncio.sleep(_TICK_SECONDS)
    return await asyncio.to_thread(_usage, pid)


def kill_tree(leader: int) -> None:
    """Kills a process group, and its leader's descendants that have left it."""
    descendants = []
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(leader).children(recursive=True)
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()


def _usage(pid: int) -> tuple[int, int]:
    with _scanning:
        children = _children(int(time.monotonic() / _TICK_SECONDS))
    memory = threads = 0
    family = list(children.get(pid, []))
    while family:
        process = family.pop()
        family += children.get(process.pid, [])
        with suppress(psutil.Error):
            memory += process.memory_info().rss
            threads += process.num_threads()
    return memory, threads


@lru_cache(maxsize=1)
def _children(_tick: int) -> dict[int, list[psutil.Process]]:
    """Cached for a tick and shared by all commands: a scan for each would take quadratic time."""
    children = defaultdict(list)
    for process in psutil.process_iter(["ppid"]):
        children[process.info["ppid"]].append(process)
    return children
