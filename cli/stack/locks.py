"""Locks between processes. The system frees one when its holder dies, however it dies."""

import asyncio
import fcntl
from pathlib import Path
from typing import IO


def try_lock(path: Path) -> IO[str] | None:
    """The lock, held until it is closed, or None if someone else has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


async def lock(path: Path) -> IO[str]:
    while not (held := try_lock(path)):
        await asyncio.sleep(0.1)
    return held
