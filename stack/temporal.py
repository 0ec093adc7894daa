"""Temporal's single-process server, with its UI and a persistent file."""

import json
import shutil
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from domain.jobs import AGENT_ID_ATTRIBUTE, AGENT_VERSION_ATTRIBUTE
from stack.ports import HOST
from stack.supervisor import ChildProcess, environment_without

SEARCH_ATTRIBUTES = {AGENT_ID_ATTRIBUTE: "Keyword", AGENT_VERSION_ATTRIBUTE: "Int"}
PRAGMAS = {"journal_mode": "WAL", "synchronous": "NORMAL"}
UNLIMITED = 100_000
DYNAMIC_CONFIG = {
    "frontend.enableServerVersionCheck": False,
    "system.enableActivityEagerExecution": True,
    "matching.enableFairness": True,
    # One process serves the queue, so more partitions would only forward tasks to each other.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    # No timer, a retry's included, fires sooner than this. The default is a second.
    "history.timerProcessorMaxTimeShift": "20ms",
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


class Temporal(ChildProcess):
    def __init__(self, folder: Path, path: Path, port: int, ui_port: int) -> None:
        self.address = f"{HOST}:{port}"
        self.ui_url = f"http://{HOST}:{ui_port}"
        self._port = port
        self._home = folder / "temporal"
        self._started_once = self._home / "started"
        command: list[str | Path] = [
            *(path, "server", "start-dev", f"--ip={HOST}", f"--port={port}", f"--ui-port={ui_port}"),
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
        super().__init__("temporal", folder, command, environment)

    def prepare(self) -> None:
        # The server writes its schema only into a new file, so it cannot finish an interrupted first start.
        if not self._started_once.exists():
            shutil.rmtree(self._home, ignore_errors=True)
            self._home.mkdir(mode=0o700)

    async def serves(self) -> bool:
        if not await self.listens(self._port):
            return False
        self._started_once.touch()
        try:
            client = await Client.connect(self.address)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
        except (RuntimeError, RPCError):
            return False
        return True
