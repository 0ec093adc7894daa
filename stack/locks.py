"""Locks between processes. The system frees one when its holder dies, however it dies."""

import fcntl
from pathlib import Path
from typing import IO

from domain.errors import Conflict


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


def hold_data_dir(folder: Path) -> IO[str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if held := try_lock(folder / "lock"):
        return held
    raise Conflict(
        "{folder} is in use by another evaluable command. Stop that one, or choose another --data-dir.",
        folder=folder,
    )
