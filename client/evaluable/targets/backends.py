"""Starts a target: a function in this process or in another, or a URL."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from evaluable.connection import Json
from evaluable.errors import TargetNotLoaded
from evaluable.targets import host, processes
from evaluable.targets.target import Target, is_url
from evaluable.threads import in_thread

Backend = Callable[[Json], Future[Json]]
"""Begins a call, and gives `{status, body, retry_after?}` later. Cancelling the future withdraws the call."""


def started(target: Target, loop: asyncio.AbstractEventLoop | None) -> AbstractContextManager[Backend]:
    """`loop` is where an async function of this process runs."""
    code = target.code
    if not isinstance(code, str):
        home = loop or _shared_loop(os.getpid())
        return nullcontext(
            lambda call: asyncio.run_coroutine_threadsafe(host.reply(code, call["body"], in_thread), home)
        )
    if not is_url(code):
        return processes.started(code, target.python)
    try:
        from evaluable.targets import urls
    except ModuleNotFoundError:
        raise TargetNotLoaded("A URL as a target needs aiohttp: install the extra `url-targets`.") from None
    return urls.started(code, _shared_loop(os.getpid()))


@cache
def _shared_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process, as a function's own async clients stay bound to the loop of their first call."""
    loop = asyncio.new_event_loop()
    in_thread(loop.run_forever)
    return loop
