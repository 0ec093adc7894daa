"""The uvicorn server, with a limit on header size and a graceful shutdown."""

import logging
import socket
from types import FrameType
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api.app import create_app
from domain import limits

log = logging.getLogger(__name__)

_HEADER_BYTES = 64 * limits.KIB
_DRAIN_SECONDS = 15


class _Protocol(HttpToolsProtocol):
    """Limits the size of the request line, headers and trailers, which httptools does not."""

    _header_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A URL and its headers are limited to {_HEADER_BYTES // limits.KIB} KiB.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        log.info("The API is listening on %s, port %s.", self.config.host, self.config.port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        app: Any = self.config.app
        app.state.backend.is_stopping = True
        await super().shutdown(sockets)
        log.info("The API has stopped.")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's handler re-raises the signal on exit, which would lose unsent traces."""
        self.force_exit, self.should_exit = self.should_exit, True


def serve(host: str, port: int) -> None:
    config = uvicorn.Config(
        create_app(),
        host=host,
        port=port,
        http=_Protocol,
        ws="none",
        access_log=False,
        log_config=None,
        server_header=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        # Longer than a load balancer's usual 60 s, so that it never reuses a connection as we close it.
        timeout_keep_alive=75,
    )
    _Server(config).run()
