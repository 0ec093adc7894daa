"""The HTTP API. It uses urllib, as importing another library takes longer than most CLI commands do."""

import json
import time
from collections.abc import Iterator, Mapping
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from evaluable.errors import EvaluableError, Refused, Unavailable

Json = dict[str, Any]
Headers = Mapping[str, str] | None

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_OUTAGE_SECONDS = 120


def path(*segments: object) -> str:
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def given(**values: object) -> Json:
    """Drops the options that were not set."""
    return {key: value for key, value in values.items() if value is not None and value != ()}


class Connection:
    """Routes are relative to `/v1/workspace`. It keeps no socket, so threads and forks can share it."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self.url, self.token, self.timeout = url.rstrip("/"), token.strip(), timeout
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("The service's URL must start with http:// or https://, and name a host.")
        if "@" in address.netloc:  # Errors quote the URL.
            raise ValueError("The service's URL cannot have a user or a password.")
        # http.client's own error would quote the token.
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise ValueError("The token is empty, or has a character that no token has.")
        # No redirect handler: a redirect could send the token to another host.
        self._opener = OpenerDirector()
        self._opener.add_handler(HTTPSHandler() if address.scheme == "https" else HTTPHandler())
        if address.hostname not in _LOOPBACK:
            self._opener.add_handler(ProxyHandler())

    def get(self, route: str, **query: object) -> Json:
        return self.call("GET", route, **query)

    def post(self, route: str, body: object = None, **query: object) -> Json:
        return self.call("POST", route, body, **query)

    def call(
        self, method: str, route: str, body: object = None, headers: Headers = None, /, **query: object
    ) -> Json:
        try:
            answer: Json = json.loads(_body(self.open(method, route, body, headers, **query)) or "{}")
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise Refused(f"The answer from {self.url} is not JSON. Is Evaluable there?") from None
        return answer

    def read(self, method: str, route: str, body: object = None, /, **query: object) -> bytes:
        return _body(self.open(method, route, body, **query))

    def read_if_changed(self, route: str, etag: str | None, /, **query: object) -> tuple[bytes, str] | None:
        """The body and its ETag, or None if `etag` is still current."""
        response = self.open("GET", route, None, {"If-None-Match": etag} if etag else {}, **query)
        body = _body(response)
        return None if response.status == 304 else (body, response.headers.get("ETag", ""))

    def each(self, route: str, key: str, most: int | None = None, **query: object) -> Iterator[Json]:
        """The items of a list, page after page."""
        cursor, count = None, 0
        while True:
            page = self.get(route, limit=min(most - count, 1000) if most else 1000, cursor=cursor, **query)
            yield from page[key]
            cursor, count = page["next_cursor"], count + len(page[key])
            if cursor is None or count == most:
                return

    def poll(self, route: str, /, **query: object) -> Json:
        """A GET for one who is waiting for a job: it rides out a short outage."""
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return self.get(route, **query)
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def open(
        self, method: str, route: str, body: object = None, headers: Headers = None, /, **query: object
    ) -> HTTPResponse:
        """Bytes are sent as they are, and any other body as JSON."""
        is_raw = body is None or isinstance(body, bytes)
        request = Request(
            f"{self.url}/v1/workspace{route}?{urlencode(given(**query), doseq=True)}",
            data=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
            method=method,
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/octet-stream" if is_raw else "application/json",
                **(headers or {}),
            },
        )
        try:
            response: HTTPResponse = self._opener.open(request, timeout=self.timeout)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"Evaluable cannot be reached at {self.url}: {cause}") from None
        if response.status >= 300 and not (response.status == 304 and request.has_header("If-none-match")):
            raise _error(response)
        return response


def _body(response: HTTPResponse) -> bytes:
    try:
        with response:
            return response.read()
    except (OSError, HTTPException) as error:
        raise Unavailable(f"The answer broke off: {error}") from None


def _error(response: HTTPResponse) -> EvaluableError:
    kind = Unavailable if response.status in (502, 503, 504) else Refused
    try:
        body = json.loads(_body(response))
    except ValueError:
        body = None
    match body:
        case {"error": str(message), "code": str(code)}:
            return kind(message, response.status, code)
    said = "." if body is None else f": {json.dumps(body, ensure_ascii=False)[:500]}"
    return kind(f"The server answered {response.status} {response.reason}{said}", response.status)
