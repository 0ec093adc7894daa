"""An OpenAI-compatible backend as a target."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import aiohttp
from yarl import URL

from evaluable.connection import Json
from evaluable.targets.target import NAME_CHARACTERS, REPLY_BYTES

# Under uvicorn's 5 s, so that a call is not sent on a connection that the server is closing.
_IDLE_SECONDS = 4


@contextmanager
def started(address: str, loop: asyncio.AbstractEventLoop) -> Iterator[Callable[[Json], Future[Json]]]:
    base, key = URL(address), os.environ.get("EVALUABLE_TARGET_KEY", "").strip()
    session = asyncio.run_coroutine_threadsafe(_session("" if base.user else key), loop).result()
    try:
        yield lambda call: asyncio.run_coroutine_threadsafe(_reply(session, base, key, call), loop)
    finally:
        asyncio.run_coroutine_threadsafe(session.close(), loop).result()


async def _session(key: str) -> aiohttp.ClientSession:
    """It has no timeout: the worker withdraws a call that takes too long."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
        timeout=aiohttp.ClientTimeout(connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def _reply(session: aiohttp.ClientSession, base: URL, key: str, call: Json) -> Json:
    # The service chooses between two routes, and never the address.
    route = "responses" if call["route"] == "responses" else "chat/completions"
    url, body = (base / route).with_query(base.query), bytearray()
    try:
        async with session.post(url, data=call["body"].encode(), allow_redirects=False) as response:
            while len(body) <= REPLY_BYTES and (chunk := await response.content.readany()):
                body += chunk
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return {"status": 502, "body": f"The target cannot be reached ({type(error).__name__})."}
    text = body[: REPLY_BYTES + 1].decode(errors="replace")
    if response.status >= 300:  # Some backends quote the key that they refuse.
        for secret in filter(None, (key, base.password)):
            text = text.replace(secret, "…")
    wait = response.headers.get("Retry-After", "").strip()
    is_usable = wait.isascii() and wait.isprintable() and 0 < len(wait) <= NAME_CHARACTERS
    status = response.status if response.status >= 200 else 502
    return {"status": status, "body": text, "retry_after": wait if is_usable else None}
