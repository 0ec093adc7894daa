"""The pages on a stack's database, with each request rolled back: it uses nothing up, and starts no work."""

from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from api.web.app import create_pages
from services.runtime.backend import Backend


class _Rehearsed(Backend):
    @asynccontextmanager
    async def request(self):
        async with super().transaction() as self._tx, self._tx.begin_nested() as savepoint:
            yield
            await savepoint.rollback()

    @asynccontextmanager
    async def transaction(self):
        async with self._tx.begin_nested():
            yield self._tx

    reading = transaction

    async def _dispatch(self, entry):
        """Its record is gone."""


def rehearsal(stack):
    pages, addresses = create_pages(), (stack.client["database_url"], stack.client["temporal_address"])

    @asynccontextmanager
    async def connected(_):
        async with _Rehearsed.connect(*addresses) as pages.state.backend:
            yield

    async def serve(scope, receive, send):
        async with pages.state.backend.request():
            await pages(scope, receive, send)

    app = Starlette(routes=[Mount("", serve)], lifespan=connected)
    return TestClient(app, stack.http.url, follow_redirects=False)
