"""Answers calls with a user's function. As a script, it does so for its parent until standard input closes.

It imports only the standard library. So it runs in any environment, and the user's packages may have any
names, even the same in two checkouts that are compared. Each line in is `{id, body}`, or `{id}` to withdraw
a call, and each line out is `{id, status, body}`.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

READY = "ready\n"
_THREADS = 1000


async def reply(
    function: Callable[[Any], Any], body: str, submit: Callable[[Callable[[], Any]], Future[Any]]
) -> dict[str, Any]:
    """What a chat completions API would answer. `submit` runs the function in another thread."""
    try:
        answer = await asyncio.wrap_future(submit(partial(_call, function, json.loads(body))))
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, str):
            answer = {"choices": [{"message": {"content": answer}, "finish_reason": "stop"}]}
        return {"status": 200, "body": json.dumps(answer, default=_plain)}
    except BaseException as error:  # Also SystemExit, and what pytest.fail raises.
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        _print_once(traceback.format_exc())
        # Model clients put their provider's status here, so a rate limit still slows the calls down.
        status = getattr(error, "status_code", 500)
        said = {"error": {"message": f"{type(error).__name__}: {error}"}}
        return {"status": status if status in range(400, 600) else 500, "body": json.dumps(said)}


def _call(function: Callable[[Any], Any], request: Any) -> Any:
    try:
        return function(request)
    except StopIteration as error:  # An asyncio future cannot hold one, and would never end.
        raise RuntimeError("The function raised StopIteration.") from error


@lru_cache(1000)
def _print_once(trace: str) -> None:
    """A bug is met by every case, and by each retry."""
    print(trace, file=sys.stderr)


def _plain(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"The function returned a {type(value).__name__}, which is not JSON.")
    return value.model_dump(mode="json")


async def _serve(function: Callable[[Any], Any], calls: TextIO, answers: TextIO) -> None:
    loop, pool = asyncio.get_running_loop(), ThreadPoolExecutor(_THREADS)
    loop.set_default_executor(pool)
    tasks: dict[int, asyncio.Task[None]] = {}

    async def answer(call: dict[str, Any]) -> None:
        said = await reply(function, call["body"], pool.submit)
        tasks.pop(call["id"], None)
        print(json.dumps(said | {"id": call["id"]}), file=answers, flush=True)

    def take(call: dict[str, Any]) -> None:
        if "body" in call:
            tasks[call["id"]] = loop.create_task(answer(call))
        elif task := tasks.pop(call["id"], None):
            task.cancel()

    def listen() -> None:
        try:
            for line in calls:
                loop.call_soon_threadsafe(take, json.loads(line))
        finally:
            # Threads that are still in the function would hold up an orderly exit.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    print(READY, end="", file=answers, flush=True)
    await asyncio.Event().wait()


def main(name: str) -> None:
    # The function can neither read the calls nor print into the answers.
    calls, answers, sys.stdout = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w"), sys.stderr
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path.insert(0, str(Path.cwd()))
    module, _, attribute = name.partition(":")
    if not callable(function := getattr(importlib.import_module(module), attribute, None)):
        sys.exit(f"{module} has no function {attribute}.")
    asyncio.run(_serve(function, calls, answers))


if __name__ == "__main__":
    main(sys.argv[1])
