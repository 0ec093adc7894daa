"""Work that would hold the interpreter for seconds goes to another process."""

import gc
import os
import resource
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, to_process

from domain import limits
from domain.errors import TooLarge

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")

_MEMORY_BYTES = 3072 * limits.MIB


async def in_process(function: Callable[[*Arguments], Answer], *arguments: *Arguments) -> Answer:
    # Else the new interpreter would import modules from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        return await to_process.run_sync(_bounded, function, arguments, cancellable=True)
    except (BrokenWorkerProcess, MemoryError) as error:
        raise TooLarge(
            "The file could not be handled in {limit} MiB of memory.", limit=_MEMORY_BYTES // limits.MIB
        ) from error


def _bounded(function: Callable[[*Arguments], Answer], arguments: tuple[*Arguments]) -> Answer:
    with suppress(ValueError):  # The limit is lower already, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    # Millions of new objects, none of them garbage, would set the collector off again and again.
    gc.disable()
    try:
        return function(*arguments)
    finally:
        gc.enable()
