"""The HTTP client. It uses urllib, as importing another library takes longer than most commands do."""

import json
import os
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from domain.errors import Refusal, Unavailable
from services.runtime import paths

Json = dict[str, Any]

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def path(*segments: object) -> str:
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def given(**values: object) -> Json:
    """Drops the options that were not set."""
    return {key: value for key, value in values.items() if value is not None and value != ()}


class Client:
    def __init__(self) -> None:
        self.url, self._token = _credentials()
        # No redirect handler: a redirect could send the token to another host.
        self._opener = OpenerDirector()
        address = urlsplit(self.url)
        self._opener.add_handler(HTTPSHandler() if address.scheme == "https" else HTTPHandler())
        if address.hostname not in _LOOPBACK:
            self._opener.add_handler(ProxyHandler())

    def get(self, route: str, **query: object) -> Json:
        return self.call("GET", route, **query)

    def post(self, route: str, body: object = None, **query: object) -> Json:
        return self.call("POST", route, body, **query)

    def call(self, method: str, route: str, body: object = None, /, **query: object) -> Json:
        try:
            answer: Json = json.loads(self.read(method, route, body, **query) or "{}")
        except json.JSONDecodeError:
            raise Refusal("The answer from {url} is not JSON. Is Evaluable there?", url=self.url) from None
        return answer

    def read(self, method: str, route: str, body: object = None, /, **query: object) -> bytes:
        try:
            with self.open(method, route, body, **query) as response:
                return response.read()
        except (OSError, HTTPException) as error:
            raise Unavailable("The answer broke off: {cause}", cause=error) from None

    def each(self, route: str, key: str, most: int | None = None, **query: object) -> Iterator[Json]:
        """The items of a list, page after page."""
        cursor, count = None, 0
        while True:
            page = self.get(route, limit=min(most - count, 1000) if most else 1000, cursor=cursor, **query)
            yield from page[key]
            cursor, count = page["next_cursor"], count + len(page[key])
            if cursor is None or count == most:
                return

    def open(self, method: str, route: str, body: object = None, /, **query: object) -> HTTPResponse:
        """Bytes are sent as they are, and any other body as JSON."""
        is_raw = body is None or isinstance(body, bytes)
        request = Request(
            f"{self.url}/v1/workspace{route}?{urlencode(given(**query), doseq=True)}",
            data=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
            method=method,
            headers={
                "Authorization": f"Bearer {self._token}",
                "Content-Type": "application/octet-stream" if is_raw else "application/json",
            },
        )
        try:
            response: HTTPResponse = self._opener.open(request, timeout=900)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(
                "Evaluable cannot be reached at {url}: {cause}", url=self.url, cause=cause
            ) from None
        if response.status >= 300:
            raise _refusal(response)
        return response


def _refusal(response: HTTPResponse) -> Refusal:
    kind = Unavailable if response.status in (502, 503, 504) else Refusal
    if response.headers.get_content_type() != "application/json":
        return kind("The server answered {status} {reason}.", status=response.status, reason=response.reason)
    body = json.load(response)
    return kind("{error}", error=body.get("error", body), code=body.get("code"))


def _credentials() -> tuple[str, str]:
    url, token = os.environ.get("EVALUABLE_URL"), os.environ.get("EVALUABLE_TOKEN")
    if url:
        # The local stack's token is never sent to another address.
        if not token or not url.startswith(("http://", "https://")):
            raise Refusal("EVALUABLE_URL must start with http:// or https://, and needs EVALUABLE_TOKEN.")
        return url.rstrip("/"), token.strip()
    try:
        local = json.loads((paths.data_dir() / "client.json").read_text())
    except OSError:
        raise Refusal(
            "No stack runs in {folder}. Start `evaluable up`, or set EVALUABLE_URL and EVALUABLE_TOKEN.",
            folder=paths.data_dir(),
        ) from None
    return local["url"], token or local["token"]
