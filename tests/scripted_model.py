"""The only scripted part of the tests: an OpenAI-compatible server on loopback."""

import asyncio
import inspect
import json
import threading
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from aiohttp import web
from yarl import URL

DEFAULT_MODEL = "echo"


@dataclass
class Call:
    body: dict
    headers: dict
    url: URL

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def input(self):
        return self.body["messages"][-1]["content"]


def echo(call):
    return call.input


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}


def tool_calls(*calls):
    """Each call is a name and its arguments, as a dict or as raw text."""
    functions = [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        for name, given in calls
    ]
    listed = [{"id": f"call_{n}", "type": "function", "function": each} for n, each in enumerate(functions)]
    return completion(None, "tool_calls", tool_calls=listed)


def refusal(status, message="No.", headers=None, **error):
    return web.json_response({"error": {"message": message, **error}}, status=status, headers=headers)


class Crowd:
    """A script that echoes after a while, and counts the calls that are inside at once."""

    def __init__(self, seconds, cap=None):
        self.seconds, self.cap = seconds, cap
        self.inside = self.peak = self.refused = 0

    async def __call__(self, call):
        if self.inside == self.cap:
            self.refused += 1
            return refusal(429, headers={"Retry-After": "1"})
        self.inside += 1
        self.peak = max(self.peak, self.inside)
        try:
            await asyncio.sleep(self.seconds)
        finally:
            self.inside -= 1
        return call.input


class ScriptedModel:
    """Each script has a model name of its own, so tests can share one server and one stack."""

    def __init__(self):
        self._scripts = {DEFAULT_MODEL: echo}
        self._numbers = count(1)
        self.calls = defaultdict(list)

    def script(self, answer, name=None):
        """`answer(call)`, sync or async, gives text, a completion or a response. Returns the model's name."""
        name = name or f"model-{next(self._numbers)}"
        self._scripts[name] = answer
        return name

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/responses", self._complete)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.base_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _complete(self, request):
        call = Call(await request.json(), dict(request.headers), request.url)
        name = call.body["model"]
        self.calls[name].append(call)
        if name not in self._scripts:
            return refusal(404, f"The model {name} does not exist.", code="model_not_found")
        answer = self._scripts[name](call)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.json_response(completion(answer) if isinstance(answer, str) else answer)
