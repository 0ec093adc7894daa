"""Loopback ports that several stacks can pick at the same moment without colliding."""

import asyncio
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from cli.paths import cache_dir
from cli.stack.locks import try_lock
from domain.errors import Unavailable

HOST = "127.0.0.1"
# Below the ports that the system hands out, so that nothing takes one by chance while its server restarts.
SPARE_PORTS = range(20_000, 32_000)


@contextmanager
def reserved_port(*preferred: int | None) -> Iterator[int]:
    """The first free port of those preferred, else any free one. Other stacks leave it alone meanwhile."""
    for port in [*filter(None, preferred), *random.SystemRandom().sample(SPARE_PORTS, 100)]:
        if held := try_lock(cache_dir() / "ports" / str(port)):
            with held:
                if _is_free(port):
                    yield port
                    return
    raise Unavailable("No port is free on {host}.", host=HOST)


async def accepts_connections(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(HOST, port)
    except OSError:
        return False
    writer.close()
    return True


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
