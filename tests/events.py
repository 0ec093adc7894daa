"""Reads the event stream as a browser's EventSource would."""

import json
from contextlib import contextmanager


@contextmanager
def listening(api, headers=None, **query):
    """Gives the messages, each a dict of its fields. The first has only the starting point."""
    with api.stream("GET", "/events/stream", params=query, headers=headers) as response:
        assert response.status_code == 200, response.read()
        assert response.headers["content-type"].startswith("text/event-stream")
        yield _messages(response.iter_lines())


def _messages(lines):
    message = {}
    for line in lines:
        name, _, value = line.partition(": ")
        if name:
            message[name] = json.loads(value) if name == "data" else value
        elif message and not line:
            yield message
            message = {}
