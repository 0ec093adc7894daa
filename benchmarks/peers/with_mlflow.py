"""MLflow's tracking server, with one worker, on a PostgreSQL server like ours."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from benchmarks.peers.install import prefix, search_path
from benchmarks.peers.isolation import isolated
from tests.stack import eventually


@contextmanager
def running_mlflow(folder: Path, database_url: str) -> Iterator[tuple[str, int]]:
    """Its URL and its process id."""
    if not isolated():
        raise RuntimeError("Peers run only in a network namespace of their own.")
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, store = f"http://127.0.0.1:{port}", database_url.replace("postgresql:", "postgresql+psycopg2:", 1)
    command = [prefix("mlflow") / "bin" / "mlflow", "server", "--workers=1", f"--port={port}"]
    env = os.environ | {
        "PATH": search_path("mlflow"),
        "PYTHONPATH": "",
        "HOME": str(folder),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # Its job runners take no part in storing traces, and would only take processor time from it.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [*command, f"--backend-store-uri={store}"],
            cwd=folder,
            env=env,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def is_up() -> bool:
        if server.poll() is not None:
            raise RuntimeError(f"MLflow did not start:\n{(folder / 'log').read_text()[-2000:]}")
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        return False

    try:
        eventually(is_up, 300)
        yield url, server.pid
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
