"""The client library's connection, with the CLI's credentials. Its errors reach the commands as refusals."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import Refusal, Unavailable
from evaluable import errors
from evaluable.connection import Connection, Json, given, path
from services.runtime import paths

__all__ = ["Client", "Json", "given", "path"]

_TIMEOUT_SECONDS = 900


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except errors.EvaluableError as error:
        kind = Unavailable if isinstance(error, errors.Unavailable) else Refusal
        raise kind("{error}", error=error, code=error.code) from None


class Client:
    def __init__(self) -> None:
        try:
            self.connection = api = Connection(*_credentials(), _TIMEOUT_SECONDS)
        except ValueError as error:
            raise Refusal("{error}", error=error) from None
        self.url = api.url
        self.get = _as_refusals()(api.get)
        self.post = _as_refusals()(api.post)
        self.call = _as_refusals()(api.call)
        self.read = _as_refusals()(api.read)
        self.open = _as_refusals()(api.open)

    def each(self, route: str, key: str, most: int | None = None, **query: object) -> Iterator[Json]:
        with _as_refusals():
            yield from self.connection.each(route, key, most, **query)

    def follow(self, route: str, job: Json, every: float) -> Iterator[Json]:
        with _as_refusals():
            yield from self.connection.follow(route, job, every)


def _credentials() -> tuple[str, str]:
    url, token = os.environ.get("EVALUABLE_URL"), os.environ.get("EVALUABLE_TOKEN")
    if url:
        # The local stack's token is never sent to another address.
        if not token or not url.startswith(("http://", "https://")):
            raise Refusal("EVALUABLE_URL must start with http:// or https://, and needs EVALUABLE_TOKEN.")
        return url, token
    try:
        local = json.loads((paths.data_dir() / "client.json").read_text())
    except OSError:
        raise Refusal(
            "No stack runs in {folder}. Start `evaluable up`, or set EVALUABLE_URL and EVALUABLE_TOKEN.",
            folder=paths.data_dir(),
        ) from None
    return local["url"], token or local["token"]
