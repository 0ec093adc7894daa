"""Builds a cache folder exactly once, even with concurrent callers or after an interrupted build."""

import asyncio
import shutil
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from stack.locks import try_lock

STDERR = 2


async def build_once(folder: Path, build: Callable[[IO[str]], Awaitable[None]]) -> None:
    """`build` is called with the folder's lock, after any partial folder is removed."""
    complete = folder / ".complete"
    while not complete.exists():
        if held := try_lock(folder.with_name(f"{folder.name}.lock")):
            with held:
                if not complete.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    await build(held)
                    complete.touch()
        else:
            await asyncio.sleep(0.1)


async def run_module(module: str, *arguments: str | Path, sharing: IO[str]) -> bool:
    """Returns whether it succeeded. It inherits our lock, so the build stays locked if we are killed."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module, *arguments),
        pass_fds=[sharing.fileno()],
        stdout=STDERR,
        start_new_session=True,
    )
    try:
        return await process.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
