"""A server that answers the client as the service does, and can fail or hang on demand."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from domain.base import digest


class PromptServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prompt = {
            "agent_id": "support",
            "version": 1,
            "prompt": "Help.",
            "variables": [],
            "functions": [],
        }
        self.fault = None
        """A status and a body, to send in the place of any answer."""
        self.statuses, self.posts = [], []
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answering.wait()
        etag = f'"{digest(body := json.dumps(self.server.prompt))}"'
        self._send(
            *self.server.fault or ((304, "") if self.headers["If-None-Match"] == etag else (200, body)), etag
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path.rstrip("?"), self.headers["Authorization"], body))
        self._send(*self.server.fault or (201, "{}"))

    def _send(self, status, body, etag=""):
        self.server.statuses.append(status)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("ETag", etag)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
