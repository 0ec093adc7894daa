"""Loopback ports that several stacks can pick at the same moment without colliding."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

from domain.errors import Conflict, Unavailable

HOST = "127.0.0.1"
# Below the ephemeral range, so that nothing takes a port by chance while its server restarts.
SPARE_PORTS = range(20_000, 32_000)


@contextmanager
def reserved_port(*preferred: int | None) -> Iterator[int]:
    """The first free port of those preferred, else any free one. Other stacks leave it alone meanwhile."""
    for port in [*filter(None, preferred), *random.SystemRandom().sample(SPARE_PORTS, 100)]:
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _take(port, claim):
                yield port
                return
    raise Unavailable("No port is free on {host}.", host=HOST)


def taken(port: int) -> Conflict:
    return Conflict("Port {port} is taken, or not open to this user. Choose another.", port=port)


async def answers_ok(url: str) -> bool:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(10)) as response:
            return response.status == 200
    except (aiohttp.ClientError, TimeoutError):
        return False


def _take(port: int, claim: socket.socket) -> bool:
    """Binds the same UDP port as a lock, which works across users and is freed when we exit."""
    try:
        claim.bind((HOST, port))
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
