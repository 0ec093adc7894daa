"""Middleware that rejects oversized requests, and URLs with a NUL, which PostgreSQL cannot store."""

import re

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.caller import PREFIX, authenticate, bearer
from api.errors import refusal_response
from domain import limits
from domain.errors import Invalid, TooLarge
from domain.traffic import traffic

# The routes whose body may hold a whole suite, or a batch of a target's replies.
_TAKES_A_SUITE = re.compile(
    r"/agents/[^/]+/(evaluation-suite(/import|/apply)?|evaluation-runs|comparisons|target-answers)$"
)


class RequestLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            return await refusal_response(Invalid("A URL cannot hold a NUL character."))(scope, receive, send)
        request, limit, received = Request(scope), limits.REQUEST_BYTES, 0

        async def admit(size: int) -> None:
            nonlocal limit
            if limit == limits.REQUEST_BYTES < size:
                limit = await _larger_limit(request)
            if size > limit:
                raise TooLarge("This request is limited to {limit} MiB.", limit=limit // limits.MIB)

        async def receive_within_limit() -> Message:
            nonlocal received
            if not received:
                await admit(int(request.headers.get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            await admit(received)
            return message

        return await self._app(scope, receive_within_limit, send)


async def _larger_limit(request: Request) -> int:
    path = request.scope["path"]
    if path == traffic.TRACES_PATH:  # Its route authenticates before it reads.
        return traffic.REQUEST_BYTES
    if not _TAKES_A_SUITE.search(path):
        return limits.FORM_BYTES if path.startswith("/agents/") else limits.REQUEST_BYTES
    # FastAPI reads an API body before authenticating, so authenticate here. Pages already do so first.
    if path.startswith(PREFIX):
        (await authenticate(request, await bearer(request))).actor.require_role("writer")
    return limits.SUITE_BYTES
