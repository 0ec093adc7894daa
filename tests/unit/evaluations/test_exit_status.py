"""Exit status 1 tells a pipeline that the agent got worse, so no mishap may end with it."""

import os
import socketserver
import subprocess
import threading

import pytest

from tests.stack import EVALUABLE

REPLIES = {
    "broke off": b'Content-Length: 100\r\n\r\n{"id"',
    "not JSON": b"Content-Length: 6\r\n\r\n<html>",
    "KeyError": b"Content-Length: 2\r\n\r\n{}",
}


@pytest.mark.parametrize("said", REPLIES)
def test_a_reply_that_makes_no_sense_is_no_failed_gate(said):
    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + REPLIES[said])

    with socketserver.TCPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        env = os.environ | {
            "EVALUABLE_URL": f"http://127.0.0.1:{server.server_address[1]}",
            "EVALUABLE_TOKEN": "t",
        }
        done = subprocess.run(
            [*EVALUABLE, "agent", "evals", "a"], env=env, capture_output=True, text=True, check=False
        )
    assert (done.returncode, said in done.stderr) == (2, True)


def test_a_closed_pipe_is_no_failed_gate():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*EVALUABLE, "--help"], stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
