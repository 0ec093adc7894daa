"""Refuses, before any route sees it, a request that is too large or that PostgreSQL could not take."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.errors import refusal_response
from domain import limits
from domain.errors import Invalid, TooLarge

# The routes whose body may hold a whole suite.
_TAKES_A_SUITE = re.compile(r"/agents/[^/]+/(evaluation-suite(/import)?|evaluation-runs|comparisons)$")


class RequestLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            return await refusal_response(Invalid("A URL cannot hold a NUL character."))(scope, receive, send)
        limit = limits.SUITE_BYTES if _TAKES_A_SUITE.search(scope["path"]) else limits.REQUEST_BYTES
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise TooLarge("This request is limited to {limit} MiB.", limit=limit // limits.MIB)

        return await self._app(scope, receive_within_limit, send)
