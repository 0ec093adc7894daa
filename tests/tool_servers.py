"""Servers on loopback for agents' tools to talk to."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

MCP_COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@contextmanager
def mcp_over_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*MCP_COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    try:
        yield url
    finally:
        process.kill()
        process.wait()


GET = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
"""A Python script with which a command fetches a page."""


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query, sent = dict(parse_qsl(url.query)), self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.visits.append(url.path)
        self.send_response(302 if "to" in query else 200)
        self.send_header("Location", query.get("to", ""))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(f"page {url.path} {sent.decode()}".encode() * int(query.get("times", 1)))

    do_POST = do_GET


@contextmanager
def website():
    """Answers any path, redirects to `?to=`, and keeps the paths that were asked for in `visits`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Page) as server:
        server.visits, port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(
                port=port, place=f"127.0.0.1:{port}", url=f"http://127.0.0.1:{port}", visits=server.visits
            )
        finally:
            server.shutdown()
