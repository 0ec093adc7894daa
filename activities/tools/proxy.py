"""The HTTP proxy that is a command's only way out of its network namespace."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from activities.tools.network import Network
from domain import limits
from domain.errors import Forbidden

_CONNECTIONS = 64
_HOP_HEADERS = ("connection:", "proxy-connection:", "proxy-authorization:", "keep-alive:")


@asynccontextmanager
async def serve_proxy(listener: socket.socket, network: Network) -> AsyncIterator[None]:
    clients: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Each connection costs the worker descriptors, which the command must not be able to use up.
        if len(clients) >= _CONNECTIONS:
            writer.close()
            return
        clients.add(client := asyncio.create_task(_serve(network, reader, writer)))
        client.add_done_callback(clients.discard)

    server = await asyncio.start_server(accept, sock=listener)
    try:
        yield
    finally:
        server.close()
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


async def _serve(network: Network, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer):
        try:
            host, port, head = _destination(await reader.readuntil(b"\r\n\r\n"))
            remote_reader, remote_writer = await network.connect(host, port)
        except Forbidden as denial:
            writer.write(_reply("403 Forbidden", str(denial)))
        except OSError as error:
            writer.write(_reply("502 Bad Gateway", f"No connection: {error.strerror or 'timed out'}."))
        except (ValueError, EOFError, asyncio.LimitOverrunError):
            writer.write(_reply("400 Bad Request", "This proxy takes CONNECT and http:// requests."))
        else:
            with closing(remote_writer):
                if head:
                    remote_writer.write(head)
                else:
                    writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                upload = asyncio.create_task(_copy(reader, remote_writer))
                try:
                    await _copy(remote_reader, writer)
                finally:
                    upload.cancel()


def _destination(request: bytes) -> tuple[str, int, bytes]:
    """The host, the port, and what to send there first: nothing, for a tunnel."""
    line, *headers = request.decode("latin-1").split("\r\n")
    method, target, version = line.split(" ")
    tunnel = method == "CONNECT"
    url = urlsplit(f"//{target}" if tunnel else target)
    if not url.hostname or not (url.port if tunnel else url.scheme == "http"):
        raise ValueError(target)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # The connection is tied to one host, so the client must not reuse it for another.
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    head = "\r\n".join([f"{method} {path} {version}", "Connection: close", *kept])
    return url.hostname, url.port or 80, b"" if tunnel else head.encode("latin-1")


def _reply(status: str, text: str) -> bytes:
    body = f"{text}\n".encode()
    return f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError, RuntimeError):  # uvloop raises the latter for a closed transport.
        while chunk := await source.read(64 * limits.KIB):
            sink.write(chunk)
            await sink.drain()
        sink.write_eof()
