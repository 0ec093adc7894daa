"""The pages. They handle requests that match no API route, and are imported lazily on first use."""

import asyncio
from importlib import import_module

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send


class Pages:
    def __init__(self) -> None:
        self._app: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith("/v1/"):
            raise HTTPException(404)
        async with self._loading:
            self._app = self._app or await asyncio.to_thread(
                lambda: import_module("api.web.app").create_app(scope["app"].state)
            )
        await self._app(scope, receive, send)
