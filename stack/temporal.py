"""Temporal's single-process server, with its UI and a persistent file."""

import asyncio
import json
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from domain.search_attributes import AGENT_ID, AGENT_VERSION
from stack.doors.guarded import GuardedProcess, open_door, why_not_private
from stack.doors.keeper import Door
from stack.ports import HOST
from stack.programs import program
from stack.supervisor import environment_without

SEARCH_ATTRIBUTES = {AGENT_ID.name: "Keyword", AGENT_VERSION.name: "Int"}
PRAGMAS = {"journal_mode": "WAL", "synchronous": "NORMAL"}
UNLIMITED = 100_000
DYNAMIC_CONFIG = {
    "frontend.enableServerVersionCheck": False,
    # The HTTP API cannot be switched off. Where it has no network of its own, this keeps web pages out.
    "frontend.httpAllowedHosts": [f"{secrets.token_hex()}.invalid"],
    "system.enableActivityEagerExecution": True,
    "matching.enableFairness": True,
    # One process serves the queue, so more partitions would only forward tasks to each other.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    # No timer, a retry's included, fires sooner than this. The default is a second.
    "history.timerProcessorMaxTimeShift": "20ms",
    # A closed workflow can be deleted only after the next of these. The default is 30 seconds.
    "history.transferProcessorUpdateAckInterval": "1s",
    # The limits below protect a shared cluster; here they would only slow an evaluation down.
    "history.timerProcessorMaxPollRPS": 200,
    "history.transferProcessorMaxPollRPS": 200,
    "frontend.rps": UNLIMITED,
    "frontend.namespaceRPS": UNLIMITED,
    "frontend.persistenceMaxQPS": UNLIMITED,
    "history.rps": UNLIMITED,
    "history.persistenceMaxQPS": UNLIMITED,
    "matching.rps": UNLIMITED,
    "matching.persistenceMaxQPS": UNLIMITED,
}


class Temporal(GuardedProcess):
    def __init__(self, folder: Path, path: Path, port: int, ui_port: int, doors: list[Door]) -> None:
        ui = next(door for door in doors if door.protocol == "http")
        self.address = f"{HOST}:{port}"
        self.ui_url = f"http://{HOST}:{ui_port}"
        self._home = folder / "temporal"
        self._started_once = self._home / "started"
        command: list[str | Path] = [
            *(path, "server", "start-dev", f"--ip={HOST}", f"--port={port}"),
            *(f"--ui-ip={ui.host}", f"--ui-port={ui.port}"),
            f"--db-filename={self._home / 'temporal.db'}",
            "--log-level=error",
            *(f"--sqlite-pragma={name}={value}" for name, value in PRAGMAS.items()),
            *(f"--search-attribute={name}={kind}" for name, kind in SEARCH_ATTRIBUTES.items()),
            *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in DYNAMIC_CONFIG.items()),
        ]
        environment = environment_without("TEMPORAL_", "OTEL_", "XDG_") | {
            "HOME": str(self._home),
            "TEMPORAL_VERSION_CHECK_DISABLED": "1",
            "GOGC": "400",
        }
        super().__init__("temporal", folder, command, environment, doors)

    def prepare(self) -> None:
        # The server writes its schema only into a new file, so it cannot finish an interrupted first start.
        if not self._started_once.exists():
            shutil.rmtree(self._home, ignore_errors=True)
            self._home.mkdir(mode=0o700)

    async def serves(self) -> bool:
        try:
            async with asyncio.timeout(10):
                client = await Client.connect(self.address)
                self._started_once.touch()
                request = DescribeNamespaceRequest(namespace="default")
                await client.workflow_service.describe_namespace(request)
        except (RuntimeError, RPCError, TimeoutError):
            return False
        return True


@asynccontextmanager
async def supervised_temporal(folder: Path, port: int, ui_port: int) -> AsyncIterator[Temporal]:
    """A server that may still be starting: see `serves`."""
    with ExitStack() as opened:
        doors = [opened.enter_context(open_door("http", ui_port))]
        # On the machine's own network, a door for gRPC would stop nobody.
        if not why_not_private():
            doors.append(opened.enter_context(open_door("grpc", port)))
        async with Temporal(folder, await program("temporal"), port, ui_port, doors) as server:
            yield server
