"""`evaluable up`: the whole service in the foreground, on loopback."""

import asyncio
import json
import os
import signal
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from services.runtime.paths import cache_dir
from stack.doors.guarded import OPEN_TO_OTHERS, why_not_private
from stack.local_model import running_local_model
from stack.locks import hold_data_dir
from stack.ports import HOST, answers_ok, reserved_port, taken
from stack.postgres import running_postgres
from stack.programs import program
from stack.providers import local_model, own_providers, use_providers_file
from stack.supervisor import ChildProcess, end_leftovers, environment_without, write_private
from stack.temporal import supervised_temporal

DEFAULT_PORT = 8700
ADMIN = "admin"
# -P keeps the working directory, and any api/ folder in it, off the import path.
EVALUABLE = (sys.executable, "-P", "-m", "cli")


@dataclass
class SavedState:
    """What a data folder keeps between starts, so that addresses and the admin's token stay valid."""

    api_port: int | None = None
    temporal_port: int | None = None
    ui_port: int | None = None
    token: str | None = None


def up(data_dir: Path, port: int | None) -> None:
    folder = data_dir.expanduser().resolve()
    use_providers_file(folder)
    with hold_data_dir(folder):
        # It exists only while the stack is ready.
        client_file = folder / "client.json"
        client_file.unlink(missing_ok=True)
        try:
            asyncio.run(_run_until_signal(folder, port))
        finally:
            client_file.unlink(missing_ok=True)


async def _run_until_signal(folder: Path, port: int | None) -> None:
    async with AsyncExitStack() as resources:
        # A signal cancels only this task, so a second one cannot cut the orderly stop short.
        running = asyncio.create_task(Stack(folder, resources).run(port))
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Honour nohup.
                asyncio.get_running_loop().add_signal_handler(number, _cancel_once, running)
        with suppress(asyncio.CancelledError):
            await running


def _cancel_once(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()


class Stack:
    """Starts each part without waiting for the last, and leaves `resources` to stop them in reverse."""

    def __init__(self, folder: Path, resources: AsyncExitStack) -> None:
        self._folder = folder
        self._resources = resources
        self._state_file = folder / "stack.json"
        self._state = SavedState()
        if self._state_file.exists():
            self._state = SavedState(**json.loads(self._state_file.read_text()))
        self._children: list[ChildProcess] = []
        self._model: dict[str, str] = {}

    async def run(self, port: int | None) -> None:
        await end_leftovers(self._folder)
        await self._start(port)
        tasks = [asyncio.create_task(child.watch()) for child in self._children]
        tasks.append(asyncio.create_task(self._make_ready()))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _start(self, port: int | None) -> None:
        folder, state, start = self._folder, self._state, self._resources.enter_async_context
        state.api_port = self._reserve(port) if port else self._reserve(state.api_port, DEFAULT_PORT)
        if port and port != state.api_port:
            raise taken(port)
        self._port, self._url = state.api_port, f"http://{HOST}:{state.api_port}"
        state.temporal_port = self._reserve(state.temporal_port)
        state.ui_port = self._reserve(state.ui_port)
        environment = _child_environment(folder)
        environment.setdefault("EVALUABLE_LOG_FORMAT", "text")
        providers, self._local_model = own_providers(), local_model()

        if sys.platform == "linux":
            environment.setdefault("EVALUABLE_BWRAP", str(await program("bwrap")))
        self._postgres = await start(running_postgres(folder))
        if self._local_model:
            ollama = await start(running_local_model(folder, self._local_model))
            self._children.append(ollama)
            self._model = {"model": self._local_model.name, "base_url": ollama.base_url}
            # The worker would send these to Ollama, which takes the place of OPENAI_BASE_URL.
            wanted = {name for provider in providers.values() for name in provider.secret_variables}
            for name in {name for name in environment if name.startswith("OPENAI_")} - wanted:
                del environment[name]
            environment |= {"EVALUABLE_MODEL": self._local_model.name, "OPENAI_BASE_URL": ollama.base_url}
        self._temporal = await start(supervised_temporal(folder, state.temporal_port, state.ui_port))
        environment |= {
            "DATABASE_URL": self._postgres.url,
            "TEMPORAL_ADDRESS": self._temporal.address,
            "EVALUABLE_TEMPORAL_UI": self._temporal.ui_url,
            "EVALUABLE_URL": self._url,
        }
        worker = await start(ChildProcess("worker", folder, [*EVALUABLE, "worker"], environment))
        serve = [*EVALUABLE, "api", "--host", HOST, "--port", str(self._port)]
        self._api = await start(ChildProcess("api", folder, serve, environment))
        self._children += [self._postgres, self._temporal, worker, self._api]

    def _reserve(self, *preferred: int | None) -> int:
        return self._resources.enter_context(reserved_port(*preferred))

    async def _make_ready(self) -> None:
        # Imported late, so that these imports overlap with the children's start-up.
        from services.access.sign_in import create_link
        from services.access.tokens import ensure_admin
        from services.access.users import authenticate
        from services.runtime.backend import Backend
        from store.migrate import migrate

        database_url, temporal_address = self._postgres.url, self._temporal.address
        await migrate(database_url)
        await self._temporal.until(self._temporal.serves)
        async with (
            Backend.connect(database_url=database_url, temporal_address=temporal_address) as backend,
            backend.transaction() as tx,
        ):
            self._state.token = await ensure_admin(tx, subject=ADMIN, token=self._state.token)
            link = await create_link(tx, await authenticate(tx, self._state.token))
        write_private(self._state_file, json.dumps(asdict(self._state), indent=2))

        await self._api.until(lambda: self._api.listens(self._port))
        await self._api.until(lambda: answers_ok(f"{self._url}/readyz?whole=true"))
        client = {
            "url": self._url,
            "token": self._state.token,
            "subject": ADMIN,
            "temporal_address": temporal_address,
            "database_url": database_url,
        } | ({"local_model": self._model} if self._model else {})
        write_private(self._folder / "client.json", json.dumps(client, indent=2))
        self._announce(link.path)

    def _announce(self, sign_in: str) -> None:
        lines = [
            f"Evaluable is ready at {self._url}",
            f"  Sign in      {self._url}{sign_in}",
            "               It works once. `evaluable login` prints another.",
            f"  Temporal UI  {self._temporal.ui_url}",
            f"  Temporal     {self._temporal.address}",
            f"  Data, logs   {self._folder}",
        ]
        if self._local_model:
            lines += [
                f"  Model        {self._local_model.repository}, on this machine. "
                "It is small, and only for trying things out.",
                "               Your own code can ask it as {model} at {base_url}".format_map(self._model),
                "               For real work set EVALUABLE_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY.",
            ]
        if cause := why_not_private():
            lines += [f"  Warning      {OPEN_TO_OTHERS}", f"               The cause: {cause}."]
        print(*lines, "Press Ctrl-C to stop.", sep="\n", flush=True)


def _child_environment(folder: Path) -> dict[str, str]:
    """The user's environment, without settings that would point a child at another database or Temporal."""
    return environment_without("TEMPORAL_", "PG") | {
        "TEMPORAL_CONFIG_FILE": os.devnull,
        "EVALUABLE_DATA_DIR": str(folder),
        "EVALUABLE_CACHE_DIR": str(cache_dir()),
    }
