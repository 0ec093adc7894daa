"""A server on loopback that webhooks are sent to. Each inbox is one path of it."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from domain.base import new_id
from tests.stack import eventually, ok


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Inbox:
    url: str
    replies: list
    """Each is a status, (status, headers), or a threading.Event to wait for. After them it answers 204."""
    received: list = field(default_factory=list)

    def got(self, count):
        eventually(lambda: len(self.received) >= count)
        return self.received


class Receiver:
    def __init__(self):
        self._inboxes, self._port = {}, 0

    def __enter__(self):
        inboxes = self._inboxes

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                inbox = inboxes[self.path.partition("?")[0]]
                body = self.rfile.read(int(self.headers["content-length"]))
                reply = inbox.replies.pop(0) if inbox.replies else 204
                inbox.received.append(Received(self.path, dict(self.headers), body))
                if isinstance(reply, threading.Event):
                    reply.wait(100)
                    reply = 204
                status, headers = reply if isinstance(reply, tuple) else (reply, {})
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def down(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @property
    def place(self):
        return f"127.0.0.1:{self._port}"

    def inbox(self, *replies):
        path = f"/private-{new_id()}"
        self._inboxes[path] = Inbox(f"http://{self.place}{path}", list(replies))
        return self._inboxes[path]


def subscribe(api, inbox, *types, **fields):
    return ok(api.post("/webhooks", json={"url": inbox.url, "types": types, **fields}), 201)


def log(api, webhook, **query):
    """Oldest first."""
    return api.every(f"/webhooks/{webhook['id']}/deliveries", "deliveries", **query)[::-1]
