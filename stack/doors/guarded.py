"""Starts a server behind its doorkeeper."""

import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal

import stack
from stack.doors import keeper
from stack.doors.keeper import Door
from stack.ports import HOST, reserved_port, taken
from stack.supervisor import ChildProcess, first_child

# Without `site` it starts sooner, and finds our code whatever HOME the server is given.
_KEEPER = (sys.executable, "-S", "-P", "-m", keeper.__name__)
_KEEPERS_PATH = {"PYTHONPATH": str(Path(stack.__file__).parents[1])}

OPEN_TO_OTHERS = "Other users of this machine can reach Temporal, and act there as any user of Evaluable."
if sys.platform != "linux":
    OPEN_TO_OTHERS += " So can a web page that finds its UI's hidden port, by DNS rebinding."


@cache
def why_not_private() -> str | None:
    """What keeps this machine from giving a server a network of its own, if anything does."""
    if sys.platform != "linux":
        return "only Linux has network namespaces"
    # In another process, since a failed attempt cannot be undone.
    command, environment = [*_KEEPER, keeper.PROBE], os.environ | _KEEPERS_PATH
    tried = subprocess.run(command, env=environment, capture_output=True, text=True, check=False, timeout=60)
    return f"no private network could be made: {tried.stderr.strip()}" if tried.returncode else None


@contextmanager
def open_door(protocol: Literal["http", "grpc"], port: int) -> Iterator[Door]:
    """We hold the port, so that nobody can take it and pose as the server while that restarts."""
    try:
        listener = socket.create_server((HOST, port), backlog=socket.SOMAXCONN)
    except OSError:
        raise taken(port) from None
    with listener:
        if why_not_private():
            with reserved_port() as hidden_port:
                yield Door(protocol, listener.fileno(), _hidden_host(), hidden_port)
        else:
            yield Door(protocol, listener.fileno(), HOST, port)


def _hidden_host() -> str:
    """One of Linux's 16 million loopback addresses. Other users can look it up, but a web page cannot."""
    if sys.platform != "linux":
        return HOST
    return str(IPv4Address("127.1.0.0") + secrets.randbelow(254 * 2**16 - 1))


class GuardedProcess(ChildProcess):
    """If the server or its doorkeeper dies, both are started again."""

    def __init__(
        self,
        name: str,
        folder: Path,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        doors: Sequence[Door],
    ) -> None:
        plan = json.dumps([doors, not why_not_private()])
        super().__init__(name, folder, [*_KEEPER, plan, *command], {**environment, **_KEEPERS_PATH})
        self.inherited = [door.listener for door in doors]

    async def server_pid(self, launched: asyncio.subprocess.Process) -> int:
        return await first_child(launched)
